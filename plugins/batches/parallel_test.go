package batches_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/batches"
)

const chunkRows = 2048

// onCores runs test in a synctest bubble, where work takes just the time that it
// says, so it is certain how many workers a loop uses.
func onCores(t *testing.T, cores int, test func(*testing.T)) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	synctest.Test(t, test)
}

// A meter counts the workers that are busy at once.
type meter struct {
	mu         sync.Mutex
	busy, most int
}

func (m *meter) add(workers int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.busy += workers
	m.most = max(m.most, m.busy)
}

// work takes less time for later rows, so that chunks finish out of order.
func (m *meter) work(rows database.Rows) {
	m.add(+1)
	time.Sleep(time.Second / time.Duration(1+rows.From/chunkRows))
	m.add(-1)
}

func (w *world) populate(chunks int) {
	values := make([]A, chunks*chunkRows)
	for i := range values {
		values[i].N = i
	}
	w.SpawnMany(len(values), w.a.OfEach(values), w.b.Of(B{N: 1}))
}

// An editor is a buffer, or the world itself.
type editor struct {
	spawn   func(...database.Value)
	edit    func(core.Key, ...database.Value)
	destroy func(core.Key)
}

// history runs three ticks of churn by loop, and returns every event and value.
func history(t *testing.T, loop func(*world, *batches.Batch2[A, B], func(batches.Chunk2[A, B], editor))) []any {
	w := newWorld(t)
	w.populate(7)
	var record []any
	w.Events().Subscribe(func(e database.AnyEvent) { record = append(record, e.Event) })
	w.c.Changed().Subscribe(func(e database.ValueEvent[C]) { record = append(record, e) })
	shared := w.Spawn(w.c.Of(C{}))
	batch := batches.New2(w.a, w.b, batches.Without(w.flag))
	for range 3 {
		loop(w, batch, func(chunk batches.Chunk2[A, B], e editor) {
			as, bs := chunk.Columns()
			for i, key := range chunk.Keys() {
				switch as[i].N += bs[i].N; as[i].N % 211 {
				case 0:
					e.destroy(key)
					e.edit(key, w.tag.Of(Tag{}))
				case 20:
					e.spawn(w.a.Of(as[i]), w.b.Of(B{N: 3}))
				case 40:
					e.edit(key, w.tag.Of(Tag{}))
				case 60:
					e.edit(key, w.flag.Of(Flag{}))
				case 80:
					e.edit(shared, w.c.Of(C{N: as[i].N}))
				}
			}
		})
		w.Settle()
	}
	batches.New1(w.a).Each(func(key core.Key, a *A) { record = append(record, key, *a) })
	return record
}

// Rule 14: keys, events and values equal a serial loop's, at any GOMAXPROCS.
func TestParallelEqualsSerial(t *testing.T) {
	want := history(t, func(w *world, batch *batches.Batch2[A, B], fn func(batches.Chunk2[A, B], editor)) {
		for chunk := range batch.Chunks() {
			fn(chunk, editor{
				func(values ...database.Value) { w.Spawn(values...) },
				func(key core.Key, values ...database.Value) { w.Edit(key, values...) },
				func(key core.Key) { w.Destroy(key) },
			})
		}
	})
	for _, cores := range []int{1, 2, 5} {
		onCores(t, cores, func(t *testing.T) {
			var m meter
			got := history(t, func(_ *world, batch *batches.Batch2[A, B], fn func(batches.Chunk2[A, B], editor)) {
				batch.Parallel(func(chunk batches.Chunk2[A, B], buffer *database.Buffer) {
					assert.LessOrEqual(t, chunk.Count(), chunkRows)
					m.work(chunk.Rows)
					fn(chunk, editor{buffer.Spawn, buffer.Edit, buffer.Destroy})
				})
			})
			assert.Equal(t, cores, m.most, "workers")
			require.Len(t, got, len(want))
			for i := range want {
				if want[i] != got[i] {
					require.Equal(t, want[i], got[i], "entry %d on %d cores", i, cores)
				}
			}
		})
	}
}

// Rule 12: the first panic in chunk order reaches the caller, after the changes
// that came before it, and the batch stays usable.
func TestWorkerPanicReachesTheCaller(t *testing.T) {
	for _, cores := range []int{1, 4} {
		onCores(t, cores, func(t *testing.T) {
			w := newWorld(t)
			w.populate(8)
			batch, before := batches.New1(w.a), w.Count()
			var m meter
			var value any
			func() {
				defer func() { value = recover() }()
				batch.Parallel(func(chunk batches.Chunk1[A], buffer *database.Buffer) {
					m.work(chunk.Rows)
					if buffer.Spawn(); chunk.From >= 2*chunkRows {
						panic(fmt.Sprint("chunk ", chunk.From/chunkRows))
					}
				})
			}()
			panicked, ok := value.(*core.PanicError)
			require.True(t, ok, "recovered %v", value)
			assert.Equal(t, "chunk 2", panicked.Value)
			assert.Contains(t, string(panicked.Stack), "parallel_test.go")
			assert.Equal(t, []int{0, cores}, []int{m.busy, m.most})
			assert.Equal(t, before+3, w.Count())

			batch.Parallel(func(_ batches.Chunk1[A], buffer *database.Buffer) { buffer.Spawn() })
			assert.Equal(t, before+3+8, w.Count())
		})
	}
}

func TestPanicWhileApplyingLeavesNothingForTheNextLoop(t *testing.T) {
	w := newWorld(t)
	w.populate(2)
	batch := batches.New1(w.a)
	require.Error(t, w.Guard(func() {
		batch.Parallel(func(chunk batches.Chunk1[A], buffer *database.Buffer) {
			buffer.Edit(chunk.Keys()[0], database.OfKind(core.Entity())) // only a spawn takes a kind
			buffer.Spawn()
		})
	}))
	batch.Parallel(func(batches.Chunk1[A], *database.Buffer) {})
	assert.Equal(t, 2*chunkRows, w.Count())
}

// Rule 7: a worker may read the world, but anything else panics with the remedy.
func TestMisuseInsideAWorker(t *testing.T) {
	onCores(t, 4, func(t *testing.T) {
		w := newWorld(t)
		w.populate(6)
		key := w.spawn(0)
		batch := batches.New1(w.a)
		inWorkers := func(fn func(database.Rows)) error {
			return w.Guard(func() {
				batch.Parallel(func(chunk batches.Chunk1[A], _ *database.Buffer) {
					if time.Sleep(time.Second); chunk.From > 0 {
						fn(chunk.Rows)
					}
				})
			})
		}
		require.NoError(t, inWorkers(func(rows database.Rows) {
			c, _ := w.c.Get(key)
			assert.Equal(t, 200, c.N)
			assert.True(t, batch.Group().Contains(key))
			assert.Len(t, w.b.Peek(rows), chunkRows)
		}))
		for name, misuse := range map[string]func(database.Rows){
			"Spawn":    func(database.Rows) { w.Spawn(w.d.Of(D{})) },
			"Destroy":  func(database.Rows) { w.Destroy(key) },
			"Set":      func(database.Rows) { w.c.Set(key, C{}) },
			"add":      func(database.Rows) { w.tag.Set(key, Tag{}) },
			"Remove":   func(database.Rows) { w.c.Remove(key) },
			"Ref":      func(database.Rows) { w.c.Ref(key) },
			"Mark":     func(database.Rows) { w.c.Mark(key) },
			"Column":   func(rows database.Rows) { w.b.Column(rows) },
			"Each":     func(database.Rows) { batch.Each(func(core.Key, *A) {}) },
			"Parallel": func(database.Rows) { batch.Parallel(nil) },
			"New1":     func(database.Rows) { batches.New1(w.e) },
		} {
			require.ErrorContains(t, inWorkers(misuse), "record changes in the pass's Buffer", name)
			require.False(t, w.Held(), name)
		}
		assert.Equal(t, 6*chunkRows+1, w.Count())
	})
}
