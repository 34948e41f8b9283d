package modeltest

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/shoal-ecs/shoal/core"
)

const maxDepth = 3

// An op is one operation, with its arguments drawn.
type op struct {
	text string
	do   func(*player)
}

func (o op) String() string   { return o.text }
func (o op) GoString() string { return o.text }

// A move is a kind of operation. draw chooses its arguments and returns what
// performs it, which is called any number of times, for several players.
type move struct {
	name   string
	weight int
	staple bool // little happens without it, so it is not left out by chance
	loud   bool // it subscribes, so quiet scenarios leave it out
	draw   func(*dealer) func(*player)
}

func repertoire() []move {
	return slices.Concat(entityMoves(), bulkMoves(), groupMoves(), flowMoves(), streamMoves(), readerMoves())
}

// A reactive scenario leans on these moves, and most of its subscribers are to "changed". Only
// then do the stages of settling often meet.
var reactiveMoves = []string{"Subscribe", "Rewrite", "Settle", "Ref", "Sweep", "SpawnMany"}

type scenario struct {
	palette      []component // few, so that operations meet
	cascadeLimit int
	steps        []op
}

func drawScenario(t *rapid.T) scenario {
	components := rapid.Map(rapid.IntRange(0, len(palette)-1), func(i int) component { return component(i) })
	s := scenario{
		palette:      rapid.SliceOfNDistinct(components, 2, 5, rapid.ID).Draw(t, "palette"),
		cascadeLimit: rapid.SampledFrom([]int{128, 3, 2, 1}).Draw(t, "cascade limit"),
	}
	// Each scenario leaves out some moves and leans on others, which finds more
	// than always mixing all of them.
	d := dealer{t: t, palette: s.palette}
	quiet := rapid.IntRange(0, 2).Draw(t, "loudness") == 0
	d.reactive = !quiet && d.below(3) == 0
	for _, m := range repertoire() {
		if emphasis := oneOf(&d, 1, 0, 0, 1, 5); !quiet || !m.loud {
			if m.staple {
				emphasis = max(emphasis, 1)
			}
			if d.reactive && slices.Contains(reactiveMoves, m.name) {
				emphasis = 12
			}
			d.moves = append(d.moves, slices.Repeat([]move{m}, emphasis*m.weight)...)
		}
	}
	if d.reactive {
		s.palette = s.palette[:2]
		d.palette = s.palette
	}
	// Lists of lists are long on average, and still shrink to nothing.
	s.steps = slices.Concat(rapid.SliceOfN(rapid.SliceOfN(d.ops(), 3, 30), 1, 12).Draw(t, "steps")...)
	return s
}

// A dealer draws the arguments of one operation, and writes them down.
type dealer struct {
	t        *rapid.T
	palette  []component
	moves    []move
	reactive bool
	depth    int
	text     []string
}

func (d dealer) ops() *rapid.Generator[op] {
	return rapid.Custom(func(t *rapid.T) op {
		d := dealer{t: t, palette: d.palette, moves: d.moves, reactive: d.reactive, depth: d.depth}
		m := d.moves[d.below(len(d.moves))]
		do := m.draw(&d)
		return op{m.name + "(" + strings.Join(d.text, ", ") + ")", do}
	})
}

var bits = rapid.Uint64()

// below returns a number less than n. rapid favours small numbers, which would
// undo the weights, so it scatters them.
func (d *dealer) below(n int) int {
	x := bits.Draw(d.t, "x") ^ bits.Draw(d.t, "y")<<20 ^ bits.Draw(d.t, "z")<<40
	return int(x * 0x9e3779b97f4a7c15 >> 33 % uint64(n))
}

// said adds an argument to the operation's text.
func said[T any](d *dealer, argument T) T {
	d.text = append(d.text, fmt.Sprintf("%+v", argument))
	return argument
}

func oneOf[T any](d *dealer, options ...T) T { return options[d.below(len(options))] }

func upTo[T any](d *dealer, most int, draw func() T) []T {
	list := make([]T, d.below(most+1))
	for i := range list {
		list[i] = draw()
	}
	return list
}

func (d *dealer) number(n int) int     { return said(d, d.below(n)) }
func (d *dealer) value() int           { return said(d, 1+d.below(200)) }
func (d *dealer) component() component { return said(d, oneOf(d, d.palette...)) }

func (d *dealer) body() []op {
	if d.depth == maxDepth {
		return nil
	}
	inner := *d
	inner.depth++
	return said(d, rapid.SliceOfN(inner.ops(), 0, 5).Draw(d.t, "body"))
}

func (d *dealer) parts(roles ...role) []part {
	return said(d, upTo(d, 4, func() part {
		return part{role: oneOf(d, roles...), component: oneOf(d, d.palette...), value: 1 + d.below(200)}
	}))
}

func (d *dealer) editParts() []part { return d.parts(of, of, of, ofEach, without, without, prefab) }

func (d *dealer) spawnValues() []part {
	return d.parts(of, of, of, of, of, ofEach, without, prefab, prefab)
}

func (d *dealer) spawnParts(identities ...role) []part {
	parts := d.spawnValues()
	if d.below(3) == 0 {
		parts = append(parts, said(d, part{role: oneOf(d, identities...), name: oneOf(d, names...)}))
	}
	return parts
}

func (d *dealer) terms() terms {
	some := func(most int) []component { return upTo(d, most, func() component { return oneOf(d, d.palette...) }) }
	t := terms{All: some(2), Any: some(oneOf(d, 0, 3))}
	t.None = slices.DeleteFunc(some(2), func(c component) bool {
		return slices.Contains(t.All, c) || len(t.Any) != 0 && t.Any[0] == c
	})
	return said(d, t)
}

// names are forged keys. The last is of no object, and so can name nothing.
var names = []core.Key{core.Entity().Forge("a"), core.Entity().Forge("b"), ships.Forge("a"), core.Kind{}.Forge("a")}

// A keyChoice finds a key when its operation is performed.
type keyChoice struct {
	how string
	n   int
}

func (k keyChoice) String() string { return fmt.Sprint(k.how, k.n) }

func (d *dealer) key() keyChoice {
	how := oneOf(d, "living", "living", "living", "living", "recent", "recent", "name", "name", "old", "garbage")
	if d.depth > 0 && d.below(2) == 0 {
		how = "subject"
	}
	return said(d, keyChoice{how, d.below(12)})
}

func (k keyChoice) in(p *player) core.Key {
	switch k.how {
	case "subject":
		return p.subject
	case "living":
		return pick(sorted(p.all()), k.n)
	case "recent":
		return pick(p.keys, k.n%3)
	case "old":
		return pick(p.keys, 3*k.n)
	case "name":
		return pick(names, k.n)
	}
	// Near misses: the next generation, that with no kind, another kind, a forged twin.
	const generation, kinds, forged = 1 << 32, 127 << 57, 1 << 56
	near := pick(p.keys, k.n).Bits()
	return core.KeyFromBits(pick([]uint64{
		0, ^uint64(0), near | (1<<32 - 1), near + generation, (near + generation) &^ kinds, near ^ 3<<57, near | forged,
	}, k.n))
}

func keysIn(p *player, choices []keyChoice) []core.Key {
	keys := make([]core.Key, len(choices))
	for i, k := range choices {
		keys[i] = k.in(p)
	}
	return keys
}
