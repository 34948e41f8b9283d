package digest

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
)

// Of returns the SHA-256, in hex, of every key and of the name and value of every
// component. It does not depend on the order of rows. It fails if a component is
// not plain data.
func Of(db *database.DB) (string, error) {
	hash := sha256.New()
	var data []byte
	for _, key := range slices.SortedFunc(db.All(), core.Key.Compare) {
		components := db.ComponentsOf(key)
		data = appendWord(appendWord(data[:0], key.Bits()), uint64(len(components)))
		for _, c := range components {
			value, _ := c.GetAny(key)
			var err error
			if data, err = appendValue(appendText(data, c.Name()), reflect.ValueOf(value)); err != nil {
				return "", fmt.Errorf("digest: component %s: %w", c.Name(), err)
			}
		}
		hash.Write(data)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func appendValue(data []byte, v reflect.Value) (_ []byte, err error) {
	switch {
	case v.CanFloat():
		return appendWord(data, math.Float64bits(v.Float())), nil
	case v.CanInt():
		return appendWord(data, uint64(v.Int())), nil
	case v.CanUint():
		return appendWord(data, v.Uint()), nil
	case v.Kind() == reflect.Bool:
		return strconv.AppendBool(data, v.Bool()), nil
	case v.Kind() == reflect.String:
		return appendText(data, v.String()), nil
	case v.Kind() == reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			data, err = appendValue(data, v.Field(i))
		}
		return data, err
	}
	return nil, fmt.Errorf("it holds a %v: use numbers, bools, strings and structs of them", v.Kind())
}

func appendWord(data []byte, word uint64) []byte { return binary.LittleEndian.AppendUint64(data, word) }

func appendText(data []byte, text string) []byte {
	return append(appendWord(data, uint64(len(text))), text...)
}
