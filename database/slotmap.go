package database

const pageSize = 1024

// A slotMap holds a number for each slot, zero by default. It takes memory only
// for the pages of slots that are used.
type slotMap []*[pageSize]uint32

func (m slotMap) get(slot uint32) uint32 {
	if page := uint(slot / pageSize); page < uint(len(m)) && m[page] != nil {
		return m[page][slot%pageSize]
	}
	return 0
}

// find returns a slot's entry, or nil if its page has never been used.
func (m slotMap) find(slot uint32) *uint32 {
	if page := uint(slot / pageSize); page < uint(len(m)) && m[page] != nil {
		return &m[page][slot%pageSize]
	}
	return nil
}

func (m *slotMap) at(slot uint32) *uint32 {
	page := int(slot / pageSize)
	for len(*m) <= page {
		*m = append(*m, nil)
	}
	if (*m)[page] == nil {
		(*m)[page] = new([pageSize]uint32)
	}
	return &(*m)[page][slot%pageSize]
}

// shrink frees the pages that hold only zeros.
func (m slotMap) shrink() {
	for i, page := range m {
		if page != nil && *page == [pageSize]uint32{} {
			m[i] = nil
		}
	}
}
