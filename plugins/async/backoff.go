package async

import "cmp"

// A backoffQueue holds the members that wait for a retry, soonest first. It is a [heap.Interface].
type backoffQueue []*member

func (q backoffQueue) Len() int { return len(q) }

func (q backoffQueue) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(q[i].retryAt, q[j].retryAt), q[i].key.Compare(q[j].key)) < 0
}

func (q backoffQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].heapIndex, q[j].heapIndex = i, j
}

func (q *backoffQueue) Push(x any) {
	m := x.(*member)
	m.heapIndex, *q = len(*q), append(*q, m)
}

func (q *backoffQueue) Pop() any {
	last := len(*q) - 1
	m := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	m.heapIndex = notInHeap
	return m
}
