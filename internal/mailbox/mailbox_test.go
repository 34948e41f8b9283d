package mailbox_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/internal/mailbox"
)

func post(t *testing.T, m *mailbox.Mailbox[int], items ...int) {
	t.Helper()
	for _, item := range items {
		_, err := m.Post(item)
		require.NoError(t, err)
	}
}

func TestPostSaysWhichItemIsFirstAndRefusesWhenFullOrClosed(t *testing.T) {
	m := mailbox.Mailbox[int]{Limit: 2}
	for i, want := range []bool{true, false} {
		first, err := m.Post(i)
		require.NoError(t, err)
		assert.Equal(t, want, first)
	}
	_, err := m.Post(2)
	require.ErrorIs(t, err, mailbox.ErrFull)
	m.Close()
	_, err = m.Post(3)
	require.ErrorIs(t, err, mailbox.ErrClosed)
	assert.Equal(t, 2, m.Len())
	assert.Equal(t, []int{0, 1}, m.Take())
	assert.Zero(t, m.Len())
}

func TestDrainLeavesLaterPostsAndCanNest(t *testing.T) {
	var m mailbox.Mailbox[int]
	for range 3 { // with memory that is reused, too
		var got []int
		post(t, &m, 1, 2)
		m.Drain(func(item int) {
			got = append(got, item)
			if post(t, &m, 10*item); item == 1 {
				m.Drain(func(item int) { got = append(got, item) })
			}
		})
		assert.Equal(t, []int{1, 10, 2}, got)
		assert.Equal(t, []int{20}, m.Take())
	}
}

func TestAPanicLosesNoOtherItem(t *testing.T) {
	var m mailbox.Mailbox[int]
	post(t, &m, 1, 2, 3)
	assert.Panics(t, func() {
		m.Drain(func(int) {
			post(t, &m, 4)
			panic("boom")
		})
	})
	assert.Equal(t, 3, m.Len())
	assert.Equal(t, []int{2, 3, 4}, m.Take())
}

func TestEachSendersItemsArriveInOrder(t *testing.T) {
	const senders, each = 4, 1000
	var m mailbox.Mailbox[[2]int]
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := range each {
				_, err := m.Post([2]int{sender, i})
				assert.NoError(t, err)
			}
		})
	}
	var next [senders]int
	for got := 0; got < senders*each; runtime.Gosched() {
		m.Drain(func(item [2]int) {
			require.Equal(t, next[item[0]], item[1])
			next[item[0]]++
			got++
		})
	}
	sending.Wait()
}

func TestASteadyMailboxAllocatesNothing(t *testing.T) {
	var m mailbox.Mailbox[func()]
	round := func() {
		_, _ = m.Post(func() {})
		m.Drain(mailbox.Run)
	}
	round()
	assert.Zero(t, testing.AllocsPerRun(10, round))
}
