package slots

// PageSize is how many slots share one allocation of a [Map].
const PageSize = 1024

// A Map holds a number for each slot, zero by default. It takes memory only for the
// pages of slots that are used.
type Map []*[PageSize]uint32

// Get returns a slot's number.
func (m Map) Get(slot uint32) uint32 {
	if page := uint(slot / PageSize); page < uint(len(m)) && m[page] != nil {
		return m[page][slot%PageSize]
	}
	return 0
}

// Find returns a slot's entry, or nil if its page has never been used.
func (m Map) Find(slot uint32) *uint32 {
	if page := uint(slot / PageSize); page < uint(len(m)) && m[page] != nil {
		return &m[page][slot%PageSize]
	}
	return nil
}

// At returns a slot's entry, and makes its page if need be.
func (m *Map) At(slot uint32) *uint32 {
	page := int(slot / PageSize)
	for len(*m) <= page {
		*m = append(*m, nil)
	}
	if (*m)[page] == nil {
		(*m)[page] = new([PageSize]uint32)
	}
	return &(*m)[page][slot%PageSize]
}

// Shrink frees the pages that hold only zeros.
func (m Map) Shrink() {
	for i, page := range m {
		if page != nil && *page == [PageSize]uint32{} {
			m[i] = nil
		}
	}
}

// Count returns how many slots have a number other than zero. It looks at every page.
func (m Map) Count() (count int) {
	for _, page := range m {
		for i := 0; page != nil && i < PageSize; i++ {
			if page[i] != 0 {
				count++
			}
		}
	}
	return count
}

// Bytes returns the memory that the pages take.
func (m Map) Bytes() (total int) {
	const entryBytes = 4
	for _, page := range m {
		if page != nil {
			total += PageSize * entryBytes
		}
	}
	return total
}
