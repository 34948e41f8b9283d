package database

// This file is the fast path for bulk changes along quiet edges. It changes whole tables a
// column at a time, and must leave the world exactly as changeMany would.

import (
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database/internal/storage"
)

// movesWholeTables reports whether entities can take e without being visited.
func (db *DB) movesWholeTables(e *edge) bool { return db.planOf(e) == nil && !e.touchesSparse() }

func (db *DB) spawnRows(e *edge, kind uint8, n int, values []Value) []core.Key {
	first := int(db.store.PlaceMany(e.route.To, kind, n))
	rows := Rows{e.to, first, first + n}
	writeRows(e, rows, values, 0)
	return rows.Keys()
}

// editWholeTables reports false, and does nothing, unless the fast path suits every run.
func (db *DB) editWholeTables(s *shape, runs []Rows, values []Value) bool {
	if db.held != 0 || slices.ContainsFunc(runs, func(rows Rows) bool {
		return rows.Count() == 0 || !rows.whole() || !db.movesWholeTables(db.edge(s, rows.Archetype.table.ID))
	}) {
		return false
	}
	index := 0
	for _, rows := range runs {
		e, first := db.edge(s, rows.Archetype.table.ID), 0
		if e.to != e.from {
			first = int(db.store.MoveAll(&e.route))
		}
		writeRows(e, Rows{e.to, first, first + rows.Count()}, values, index)
		index += rows.Count()
	}
	return true
}

// destroyWholeTables reports false, and does nothing, unless the fast path suits every run.
func (db *DB) destroyWholeTables(runs []Rows) bool {
	if db.held != 0 || slices.ContainsFunc(runs, func(rows Rows) bool { return !rows.whole() || db.planOf(rows.Archetype.exit) != nil }) {
		return false
	}
	for _, rows := range runs {
		db.store.EraseAll(&rows.Archetype.table)
	}
	return true
}

// writeRows is DB.write for rows of e.to. index is the first row's place in the bulk change.
func writeRows(e *edge, rows Rows, values []Value, index int) {
	for i := range e.writes {
		w := &e.writes[i]
		c := w.component
		if w.present {
			c.noteRows(c.tracked.Load(), rows)
		}
		switch from := storage.Borrow(w.at(values, index)); {
		case c.store.Size == 0:
		case w.each:
			c.store.Copy(w.column.At(uint32(rows.From)), from, rows.Count())
		default:
			c.store.Fill(w.column.At(uint32(rows.From)), from, rows.Count())
		}
	}
}
