package relations

import "github.com/shoal-ecs/shoal/core"

// These walks are for an index whose links form trees. None recurses or keeps a
// stack, so depth costs no memory.

// parent returns the zero key for a root.
func (x *index) parent(child core.Key) core.Key {
	if n := x.node(child); n != nil {
		return n.target
	}
	return core.Key{}
}

// after returns who follows key in a depth-first walk from root, or the zero key.
func (x *index) after(key, root core.Key) core.Key {
	e := x.list(key, asTarget).first
	for e == 0 && key != root {
		up := &x.edges[x.list(key, asSource).first]
		e, key = up.next[asTarget], up.ends[asTarget]
	}
	return x.edges[e].ends[asSource]
}

// within reports whether key is root or below it. No path down from root is
// longer than its subtree is large, so counting that off bounds the climb: a deep
// chain is cheap to build from either end, or from the middle.
func (x *index) within(key, root core.Key) bool {
	for below := root; !key.IsZero() && !below.IsZero(); key, below = x.parent(key), x.after(below, root) {
		if key == root {
			return true
		}
	}
	return false
}

func (x *index) climb(child core.Key, yield func(core.Key) bool) {
	x.db.Hold()
	for key := x.parent(x.allocated(child)); !key.IsZero() && yield(key); {
		key = x.parent(key)
	}
	x.db.Release()
}

func (x *index) descend(root core.Key, yield func(core.Key) bool) {
	x.db.Hold()
	root, _ = x.db.Resolve(root)
	for key := root; !key.IsZero() && yield(key); {
		x.first(key, asTarget) // sorts its children
		key = x.after(key, root)
	}
	x.db.Release()
}
