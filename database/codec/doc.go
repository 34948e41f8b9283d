// Package codec turns Go values into bytes and back, whole and bit for bit. It
// is how saved worlds hold their components, and an easy way to write a
// database.State: see [State].
//
// Bytes come with a layout, a short text such as "{X float64,Y float64}" that
// says what was packed. Reading matches it to today's type by field name, so
// fields may be added and reordered, and numbers may change width.
//
// Nothing is left out silently. A type is refused if it holds a func, a channel,
// an interface or an unexported field, unless it has the methods of
// [encoding.BinaryMarshaler] and [encoding.BinaryUnmarshaler]. A struct with
// unexported fields may have their text counterparts instead. Methods that an
// embedded field also has do not count, since they may speak for that field
// alone. Stored data that has nowhere to go is refused too.
//
// Equal values give equal bytes. Two pointers to one thing come back as pointers
// to two. A layout is at most 64 KiB and 64 levels deep, and a value at most
// 1,000 pointers, slices and maps deep. Reading makes no more slice and map
// elements than there are bytes.
package codec
