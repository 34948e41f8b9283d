// Package storetest checks that a [commits.Store] keeps the rules of that interface:
//
//	func TestMyStore(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) func() commits.Store {
//			path := t.TempDir()
//			return func() commits.Store { return mystore.At(path) }
//		})
//	}
//
// If the store is a [commits.EntityStore], it checks those rules too. It cannot tell whether a write would survive a power cut.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/plugins/commits"
	"github.com/shoal-ecs/shoal/plugins/snapshots"
)

// Run runs each check as a subtest. For each, it calls empty to get a new and empty place, such as a folder or a
// database. Every call of connect must return a store for that place, as another process would get one.
func Run(t *testing.T, empty func(t *testing.T) (connect func() commits.Store)) {
	t.Helper()
	for _, check := range []struct {
		name string
		run  func(*testing.T, func() commits.Store)
	}{
		{"records outlast the session", outlast},
		{"a batch may be written again", writeAgain},
		{"old records are trimmed", trim},
		{"worlds are apart", apart},
		{"a world has one writer", oneWriter},
		{"a cancelled write loses nothing", cancelled},
		{"worlds are written at once", atOnce},
		{"entries outlast the store", withEntities(entriesOutlast)},
		{"one of several entries wins", withEntities(oneEntryWins)},
		{"a world awaits its entries", withEntities(await)},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(t, empty(t)) })
	}
}

func open(t *testing.T, store commits.Store, world string) commits.Session {
	t.Helper()
	session, err := store.Open(t.Context(), world)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, session.Close()) })
	return session
}

// records returns records of the given sizes, whose bytes depend on their numbers.
func records(first uint64, sizes ...int) (all []commits.Record) {
	for i, size := range sizes {
		r := commits.Record{Number: first + uint64(i), Data: make([]byte, size)}
		_, _ = rand.NewChaCha8([32]byte{byte(r.Number), byte(r.Number >> 8)}).Read(r.Data) // it never fails
		all = append(all, r)
	}
	return all
}

func write(t *testing.T, session commits.Session, all []commits.Record) {
	t.Helper()
	require.NoError(t, session.Write(t.Context(), commits.Batch{Records: all}))
}

func expect(t *testing.T, session commits.Session, want []commits.Record) {
	t.Helper()
	got, err := session.Read(t.Context())
	require.NoError(t, err)
	if len(got) != len(want) { // require.Len would print them all
		t.Fatalf("the log has %d records, and should have %d", len(got), len(want))
	}
	for i, r := range want {
		require.Equal(t, r.Number, got[i].Number)
		require.True(t, bytes.Equal(r.Data, got[i].Data), "record %d has other bytes", r.Number)
	}
}

func outlast(t *testing.T, connect func() commits.Store) {
	sizes := append([]int{1, 9 << 20, 4096, 65536}, slices.Repeat([]int{30}, 300)...)
	session, given := open(t, connect(), "main"), records(1, sizes...)
	expect(t, session, nil)
	write(t, session, given[:2])
	write(t, session, given[2:])
	for _, r := range given { // the store must not have kept them
		clear(r.Data)
	}
	read, err := session.Read(t.Context())
	require.NoError(t, errors.Join(err, session.Close()))
	session = open(t, connect(), "main")
	expect(t, session, records(1, sizes...))
	expect(t, session, read)
}

func writeAgain(t *testing.T, connect func() commits.Store) {
	session, all := open(t, connect(), "main"), records(1, 10, 100_000, 10, 10)
	write(t, session, all[:3])
	write(t, session, all[1:])
	expect(t, session, all)
}

func trim(t *testing.T, connect func() commits.Store) {
	session, all := open(t, connect(), "main"), records(1, slices.Repeat([]int{10, 20_000}, 150)...)
	write(t, session, all[:290])
	for range 2 {
		require.NoError(t, session.Write(t.Context(), commits.Batch{Records: all[290:], TrimBefore: all[295].Number}))
	}
	require.NoError(t, session.Close())
	expect(t, open(t, connect(), "main"), all[295:])
}

func apart(t *testing.T, connect func() commits.Store) {
	store := connect()
	names := []string{"", "a", "A", "a/b", "a.b", "../a", "a\x00", "*", ">", "'; --", "\xff", "é", strings.Repeat("x", 999), strings.Repeat("x", 1000)}
	var sessions []commits.Session
	for i, name := range names {
		sessions = append(sessions, open(t, store, name))
		write(t, sessions[i], records(1, i+1))
	}
	require.NoError(t, sessions[1].Write(t.Context(), commits.Batch{Records: records(2, 5), TrimBefore: 2}))
	for i, session := range sessions {
		if i != 1 {
			expect(t, session, records(1, i+1))
		}
	}
}

func oneWriter(t *testing.T, connect func() commits.Store) {
	store := connect()
	for i, rival := range []commits.Store{store, connect()} {
		world := fmt.Sprint(i)
		first := open(t, store, world)
		write(t, first, records(1, 10))
		second, err := rival.Open(t.Context(), world)
		if err != nil {
			require.ErrorIs(t, err, snapshots.ErrLocked)
			write(t, first, records(2, 20))
		} else {
			require.ErrorIs(t, first.Write(t.Context(), commits.Batch{Records: records(2, 99), TrimBefore: 2}), commits.ErrFenced)
			write(t, second, records(2, 20))
			require.NoError(t, second.Close())
		}
		require.NoError(t, first.Close())
		require.Error(t, first.Write(t.Context(), commits.Batch{Records: records(3, 10)}), "a write after Close")
		last := open(t, rival, world)
		expect(t, last, records(1, 10, 20))
		require.NoError(t, last.Close())
	}
}

func cancelled(t *testing.T, connect func() commits.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	session, err := connect().Open(ctx, "main")
	cancel()
	require.NoError(t, err)
	defer func() { assert.NoError(t, session.Close()) }()
	all := records(1, 10, 20, 30)
	write(t, session, all[:1])
	_ = session.Write(ctx, commits.Batch{Records: all[1:]}) // it may have written all, some or none
	write(t, session, all[1:])
	expect(t, session, all)
}

func atOnce(t *testing.T, connect func() commits.Store) {
	store := connect()
	for world := range 4 {
		t.Run(fmt.Sprint(world), func(t *testing.T) {
			t.Parallel()
			session, all := open(t, store, fmt.Sprint(world)), records(1, slices.Repeat([]int{world + 1}, 10)...)
			for batch := range slices.Chunk(all, 1) {
				write(t, session, batch)
			}
			expect(t, session, all)
		})
	}
}
