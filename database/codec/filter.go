package codec

import "slices"

// Filter returns the packed values that keep accepts, of the n that make up data. It goes by
// the layout alone, so it suits values whose Go type the program does not have. keep is called
// with the index of each value, in order.
func Filter(layout string, data []byte, n int, keep func(i int) bool) (kept []byte, err error) {
	err = Split(layout, data, n, func(i int, value []byte) {
		if keep(i) {
			kept = append(kept, value...)
		}
	})
	if err != nil {
		return nil, err
	}
	return kept, nil
}

// Split calls visit with the index and the bytes of each of the n packed values that make up data, in
// order. Like [Filter], it goes by the layout alone.
func Split(layout string, data []byte, n int, visit func(i int, value []byte)) error {
	root, err := parse(layout)
	if err != nil {
		return failure(err)
	}
	prune(root, map[*node]bool{})
	u := unpacker{data: data}
	for i := 0; i < n && u.err == nil; i++ {
		from := u.data
		if u.skip(root); u.err == nil {
			visit(i, from[:len(from)-len(u.data)])
		}
	}
	if !u.check(len(u.data) == 0) {
		return failure(u.err)
	}
	return nil
}

// prune removes the fields and array elements that take no bytes, so that skipping takes time in
// proportion to the data. It reports whether n itself takes none. empty has the nodes seen so far.
func prune(n *node, empty map[*node]bool) bool {
	if isEmpty, seen := empty[n]; seen || n == nil {
		return isEmpty
	}
	empty[n] = false
	n.fields = slices.DeleteFunc(n.fields, func(field *node) bool { return prune(field, empty) })
	if prune(n.key, empty); prune(n.elem, empty) {
		n.length = 0
	}
	empty[n] = n.form == structForm && len(n.fields) == 0 || n.form == arrayForm && n.length == 0
	return empty[n]
}

// skip passes over one value. It must take the same bytes as [unpacker.value].
func (u *unpacker) skip(n *node) {
	if u.depth++; !u.check(u.depth <= (maxValueDepth+1)*maxLayoutDepth) {
		return
	}
	switch n.form {
	case structForm:
		for i := 0; i < len(n.fields) && u.err == nil; i++ {
			u.skip(n.fields[i])
		}
	case arrayForm:
		for i := 0; i < n.length && u.err == nil; i++ {
			u.skip(n.elem)
		}
	case pointerForm:
		if count := u.count(); u.check(count <= 1) && count == 1 {
			u.skip(n.elem)
		}
	case sliceForm, mapForm:
		for left := u.count() - 1; left > 0 && u.err == nil; left-- {
			before := len(u.data)
			if n.key != nil {
				u.skip(n.key)
			}
			if u.skip(n.elem); len(u.data) == before {
				u.take(1) // see plan.filler
			}
		}
	case stringForm, binaryForm, textForm:
		u.take(u.count())
	default:
		u.take(n.width)
	}
	u.depth--
}
