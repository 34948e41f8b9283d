// This file negotiates what has been added to protocol 1.
//
// A hello lists the features that the client knows, and the welcome lists those of them that
// the server knows too. Either end ignores names that it does not know, and an end that
// lists none gets plain protocol 1:
//
//	hello     {"protocol": 1, "features": ["pieces", "reasons", "newer"]}
//	welcome   {..., "features": ["pieces", "reasons"]}
//
// A feature may add kinds of message. The server's are told apart by their first byte, and
// a client's by the byte after a first byte of 0.

package replication

import "slices"

// features is a set, with a bit for each of featureNames.
type features uint32

const (
	featurePieces     features = 1 << iota // a large update comes as several messages
	featureReasons                         // a reason that is too long for a close frame comes before it
	featureDeltas                          // updates carry the fields that have changed, and floats may have a precision
	featureMessages                        // updates may end in events and replies, and the client may call
	featurePrediction                      // the client may stamp an input with a tick, and updates say how those have arrived
	featureTravel                          // the server may send the client to another, with a ticket

	allFeatures = 1<<len(featureNames) - 1
)

var featureNames = [...]string{"pieces", "reasons", "deltas", "messages", "prediction", "travel"}

// The first bytes of the server's messages. That of an update is 0 or 1.
const (
	pieceMessage     = 2
	lastPieceMessage = 3
	reasonMessage    = 4
	moveMessage      = 5
)

// A client's message of more than one byte that begins with extendedMessage has its kind in the second.
const (
	extendedMessage = 0
	callMessage     = 1
	stampedMessage  = 2
)

func featuresNamed(names []string) (set features) {
	for i, name := range featureNames {
		if slices.Contains(names, name) {
			set |= 1 << i
		}
	}
	return set
}

func (f features) has(feature features) bool { return f&feature != 0 }

func (f features) names() (names []string) {
	for i, name := range featureNames {
		if f.has(1 << i) {
			names = append(names, name)
		}
	}
	return names
}
