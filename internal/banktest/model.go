package banktest

// The model is the bank without rooms, stores or crashes. porcupine looks for one order of all the operations in which
// the model gives the answers that the tellers gave.

import "github.com/anishathalye/porcupine"

const (
	rooms          = 2
	residents      = 2 // of each room: accounts that never leave it
	firstTraveller = rooms * residents
	accounts       = firstTraveller + 3
	openingBalance = 100 // of a resident
)

type verb int

const (
	read verb = iota
	transfer
	logOut
	handOff
	closeAccount // pays all to a resident, and destroys the entity
	logIn        // opens the account if there is none; alone among the orders, it has no id that the room remembers
	find         // is only asked when nothing else is under way
	arrive       // is no order, but the second half of a log-in that has succeeded
)

type order struct {
	ID               string
	Verb             verb
	Room             int
	From, To, Amount int
}

// books is all that one room has.
type books struct {
	Coins              [accounts]int
	Present            [accounts]bool
	Receipts, Entities int
}

type reply struct {
	ID      string
	Refused bool
	Books   books // after the order
	Room    string
	Found   bool
}

type status int

const (
	closed status = iota
	away
	coming
	present
)

type place struct {
	Status status
	Room   int
}

type state struct {
	Coins    [accounts]int
	Places   [accounts]place
	Receipts [rooms]int
}

func openingState() (s state) {
	for account := range firstTraveller {
		s.Coins[account], s.Places[account] = openingBalance, place{present, account / residents}
	}
	return s
}

func modelFrom(start state) porcupine.Model {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{start} },
		Step: func(before, input, output any) (next []any) {
			for _, s := range before.(state).step(input.(order), output.(reply)) {
				next = append(next, s)
			}
			return next
		},
		Equal: func(a, b any) bool { return a == b },
	}
	return model.ToModel()
}

// step returns the states that may follow an order with some reply, which are none if the reply is wrong.
func (s state) step(o order, r reply) (next []state) {
	at := &s.Places[o.From]
	switch o.Verb {
	case logIn: // it may have taken the account, even if it was never answered
		if next = append(next, s); at.Status <= away {
			*at = place{coming, o.Room}
			next = append(next, s)
		}
	case arrive:
		if at.Status >= coming && at.Room == o.Room {
			at.Status = present
			next = append(next, s)
		}
	case find: // a log-in that was cut short may have reserved the name of a closed account
		isAway := r.Found && r.Room == ""
		if at.Status == closed && !isAway || at.Status == away && isAway || at.Status >= coming && r.Room == roomName(at.Room) {
			next = append(next, s)
		}
	default:
		for account, at := range s.Places { // an account that is coming may arrive at any time
			if at == (place{coming, o.Room}) && (r.Books.Present[account] || account == o.From && !r.Refused) {
				s.Places[account].Status = present
			}
		}
		if done := s.carryOut(o); done != r.Refused && s.books(o.Room) == r.Books {
			next = append(next, s)
		}
	}
	return next
}

func (s *state) carryOut(o order) bool {
	here := place{present, o.Room}
	if o.Verb == read || s.Places[o.From] != here || o.Verb == transfer && (s.Places[o.To] != here || s.Coins[o.From] < o.Amount) {
		return false
	}
	switch s.Receipts[o.Room]++; o.Verb {
	case transfer:
		s.Coins[o.From] -= o.Amount
		s.Coins[o.To] += o.Amount
	case logOut:
		s.Places[o.From] = place{Status: away}
	case handOff:
		s.Places[o.From] = place{coming, 1 - o.Room}
	default:
		s.Coins[o.Room*residents] += s.Coins[o.From]
		s.Coins[o.From], s.Places[o.From] = 0, place{}
	}
	return true
}

func (s *state) books(room int) books {
	b := books{Receipts: s.Receipts[room], Entities: s.Receipts[room]}
	for account, at := range s.Places {
		if at == (place{present, room}) {
			b.Coins[account], b.Present[account], b.Entities = s.Coins[account], true, b.Entities+2
		}
	}
	return b
}
