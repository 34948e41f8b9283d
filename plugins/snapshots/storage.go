package snapshots

import (
	"reflect"
	"slices"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// migrateStorage moves the components that have become sparse, or have ceased to be, since
// the image was saved.
func migrateStorage(image *database.Image) error {
	stored := image.Sparse
	image.Sparse = nil
	for i := range image.Tables {
		t := &image.Tables[i]
		t.Columns = slices.DeleteFunc(t.Columns, func(column database.Column) bool {
			if column.Component.IsSparse() {
				addSparse(image, t.Keys, column)
			}
			return column.Component.IsSparse()
		})
	}
	seen := map[database.AnyComponent]bool{}
	for _, t := range stored {
		if len(t.Columns) == 0 { // its component was left out
			continue
		}
		column := t.Columns[0]
		if len(t.Columns) > 1 || seen[column.Component] {
			return corrupt("each sparse component must have one table, with one column")
		}
		if seen[column.Component] = true; column.Component.IsSparse() {
			addSparse(image, t.Keys, column)
		} else if !addDense(image, t.Keys, column) {
			return corrupt("%s is given to an entity twice, or to one that is not there", column.Component.Name())
		}
	}
	return nil
}

func addSparse(image *database.Image, keys []core.Key, column database.Column) {
	for i := range image.Sparse {
		if t := &image.Sparse[i]; t.Columns[0].Component == column.Component {
			t.Keys = append(t.Keys, keys...)
			t.Columns[0].Values = reflect.AppendSlice(reflect.ValueOf(t.Columns[0].Values), reflect.ValueOf(column.Values)).Interface()
			return
		}
	}
	image.Sparse = append(image.Sparse, database.Table{Keys: slices.Clip(keys), Columns: []database.Column{column}})
}

// addDense splits each table into the entities that have the component and the
// rest. It reports whether every value found its entity.
func addDense(image *database.Image, keys []core.Key, column database.Column) bool {
	places := make(map[core.Key]int, len(keys))
	for i, key := range keys {
		places[key] = i
	}
	found := 0
	for i, t := range image.Tables { // not those that are appended
		var with, without, values []int
		for row, key := range t.Keys {
			if place, ok := places[key]; ok {
				with, values = append(with, row), append(values, place)
			} else {
				without = append(without, row)
			}
		}
		if found += len(with); len(with) > 0 {
			split := pickRows(t, with)
			split.Columns = append(split.Columns, pickValues(column, values))
			image.Tables[i] = pickRows(t, without)
			image.Tables = append(image.Tables, split)
		}
	}
	return found == len(keys)
}

func pickRows(t database.Table, rows []int) (picked database.Table) {
	for _, row := range rows {
		picked.Keys = append(picked.Keys, t.Keys[row])
	}
	for _, column := range t.Columns {
		picked.Columns = append(picked.Columns, pickValues(column, rows))
	}
	return picked
}

func pickValues(column database.Column, rows []int) database.Column {
	from := reflect.ValueOf(column.Values)
	to := reflect.MakeSlice(from.Type(), len(rows), len(rows))
	for i, row := range rows {
		to.Index(i).Set(from.Index(row))
	}
	return database.Column{Component: column.Component, Values: to.Interface()}
}
