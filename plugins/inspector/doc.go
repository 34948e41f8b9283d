// Package inspector serves a page that shows running rooms, and why things happen
// in them: archetypes and groups, entities and their values, the schedule with its
// times, a picture of what reacts to what, and recorded cascades.
//
// A program with one room adds [Plugin]. One with many calls [Listen] once, and
// gives each room [Inspector.Plugin] or, without fx, [Inspector.Attach].
//
// # How it sees a room
//
// The page polls a JSON API, which docs/inspector.md describes. Each request runs
// through the room's inbox, so it sees a settled world, and an edit is an ordinary
// write that fires the usual events. The inspector adds no system. Ticks are timed
// only until ten seconds after the last request, and traced only during a
// recording or until ten seconds after an entity was last shown. So with no page open
// it does nothing in a tick.
//
// # Safety
//
// Without a [Token] it listens only on loopback, and answers only to a loopback
// host name. It refuses requests that a browser makes for another site. It changes
// nothing unless it is [Editable]. [Mount] puts other handlers behind that guard.
package inspector
