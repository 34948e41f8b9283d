package database

// A Registration is a component or a [State] that a world has just been given. One of its fields is set.
type Registration struct {
	Component AnyComponent
	State     string // its name
}

// OnRegister has fn called with each component that is registered and each state that is added, from
// within that call. fn must not change the world. Package app uses it to learn which plugin owns what.
func OnRegister(fn func(Registration)) Option {
	return func(c *config) { c.onRegister = append(c.onRegister, fn) }
}

func (db *DB) notifyRegistered(r Registration) {
	for _, fn := range db.onRegister {
		fn(r)
	}
}
