package snapshots

import (
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/database/codec"
)

// DropUnknownFields lets a load or an import discard the stored fields that this program's types
// lack, in components and in states made by [codec.State]. It is for going back to an earlier release
// of a program. Each field is logged as a warning, and its values are not in later saves.
//
// A field that was renamed is lost too, so do not leave the option on. A later version of a
// component is still refused, since its other fields may have changed their meaning.
func DropUnknownFields() Option { return func(c *config) { c.partial = true } }

func (c *catalog) decoder(reader *codec.Codec, stored storedComponent) (*codec.Decoder, error) {
	if !c.partial {
		return reader.Decoder(stored.Layout)
	}
	d, skipped, err := reader.PartialDecoder(stored.Layout)
	c.warnOfUnknown("component "+stored.Name, skipped)
	return d, err
}

// knownPart returns the bytes to give to a stored state's owner.
func (c *catalog) knownPart(owner database.State, stored storedState) []byte {
	state, ok := owner.(interface {
		WithoutUnknownFields(data []byte) (known []byte, skipped []string, err error)
	})
	if !ok || !c.partial {
		return stored.Data
	}
	known, skipped, err := state.WithoutUnknownFields(stored.Data)
	if err != nil {
		return stored.Data // the owner will refuse it
	}
	c.warnOfUnknown("state "+stored.Name, skipped)
	return known
}

// warnOfUnknown logs once for each component or state, since every import may have the same fields.
func (c *catalog) warnOfUnknown(what string, fields []string) {
	if len(fields) == 0 || c.warned[what] {
		return
	}
	if c.warned == nil {
		c.warned = map[string]bool{}
	}
	c.warned[what] = true
	c.log.Warn("dropping stored fields that this program lacks", "world", c.name, "what", what, "fields", fields)
}
