package modeltest

func readerMoves() []move {
	const mostReaders = 3
	return []move{
		{name: "NewReader", weight: 2, loud: true, draw: func(d *dealer) func(*player) {
			components := upTo(d, 3, d.component)
			return func(p *player) { p.readers = append(p.readers, p.newReader(components)) }
		}},
		{name: "Reader.Read", weight: 6, loud: true, draw: func(d *dealer) func(*player) {
			n := d.number(mostReaders)
			return func(p *player) {
				if len(p.readers) == 0 {
					p.readers = append(p.readers, p.newReader(p.palette))
				}
				if !p.held() {
					p.log.note("read", pick(p.readers, n).read())
				}
			}
		}},
		{name: "Reader.Close", weight: 1, loud: true, draw: func(d *dealer) func(*player) {
			n := d.number(mostReaders)
			return func(p *player) {
				if r := pick(p.readers, n); r != nil {
					r.close()
				}
			}
		}},
	}
}
