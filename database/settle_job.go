package database

import (
	"cmp"
	"fmt"
	"slices"
)

// A Stage says when a [Job] runs as the world settles. State that is derived from other derived
// state belongs in a later stage.
//
// The earliest job that has been requested always runs next. So if a later job changes what an
// earlier one reads, the earlier one runs again, and the result is still right.
type Stage int

// The stages, in order. All but the last are for derived state, and come before logic hears
// of any write.
const (
	StageLink      Stage = iota + 1 // indexes of how entities refer to each other
	StagePropagate                  // values that flow along links, such as world transforms
	StageAggregate                  // filters, totals, rankings and the like
	StageReport                     // logic that tells others of results, once nothing else is left
)

// A Job is work that derived state puts off until the world settles, so that it catches up once
// however many events it has seen:
//
//	job := db.NewJob("bounds", database.StageAggregate, recomputeBounds)
//	pos.ChangedKeys().Subscribe(func(database.Event) { job.Request() }, core.Derived())
//
// A job runs as a callback. A runaway cascade drops neither a request nor, before [StageReport],
// what the job queues.
type Job struct {
	db      *DB
	name    string
	stage   Stage
	id      int // orders the jobs of one stage
	run     func()
	pending bool
	later   bool  // it is in agenda.later
	stamp   stamp // of the requests
}

// agenda is the work that waits for the world to settle.
type agenda struct {
	jobs    int    // how many have been made
	derived []*Job // the pending jobs before StageReport
	reports []*Job // the pending jobs of StageReport
	later   []*Job // the jobs that the next Settle will request
	tasks   []task

	spareReports []*Job
	spareTasks   []task
}

type task struct {
	name string
	fn   func()
}

// NewJob returns a job that calls run. The name is for [ErrCascade]. Jobs of one stage run in the
// order that they were made.
func (db *DB) NewJob(name string, stage Stage, run func()) *Job {
	if stage < StageLink || stage > StageReport || run == nil {
		panic(fmt.Sprintf("database: job %q needs a function, and one of the stages from StageLink to StageReport", name))
	}
	db.agenda.jobs++
	return &Job{db: db, name: name, stage: stage, id: db.agenda.jobs, run: run}
}

// Request has the job run once as the world settles, however often it is requested until then.
// It runs under the origin of the first request, or under [Live] if any request was live and no
// rewind has undone that. A job may request itself. One that panics does not run again unless it is
// requested.
func (j *Job) Request() {
	if !j.pending || j.stamp.origin != Live {
		j.request()
	}
}

func (j *Job) request() {
	db := j.db
	db.mustOwn()
	switch stamp := db.stamp(); {
	case j.pending:
		if stamp.overrules(j.stamp) {
			j.stamp = stamp
		}
	case j.stage == StageReport:
		j.pending, j.stamp, db.agenda.reports = true, stamp, append(db.agenda.reports, j)
	default:
		j.pending, j.stamp, db.agenda.derived = true, stamp, append(db.agenda.derived, j)
	}
}

// RequestLater has the job requested when [DB.Settle] is next called. Unlike [Job.Request], it does
// not keep the present settling from ending, so it suits work that has failed and may succeed later.
func (j *Job) RequestLater() {
	if j.db.mustOwn(); !j.later {
		j.later, j.db.agenda.later = true, append(j.db.agenda.later, j)
	}
}

func (a *agenda) requestLater() {
	for _, j := range a.later {
		j.later = false
		j.Request()
	}
	a.later = emptied(a.later)
}

// Pending reports whether the job has been requested, and has not yet begun to run.
func (j *Job) Pending() bool { return j.pending }

func (j *Job) perform() {
	j.pending = false
	j.db.withCause(j.stamp.origin, j.stamp.cause, j.run)
}

func compareJobs(a, b *Job) int {
	return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.id, b.id))
}

func (a *agenda) takeFirst() *Job {
	first := slices.MinFunc(a.derived, compareJobs)
	a.derived = slices.DeleteFunc(a.derived, func(j *Job) bool { return j == first })
	return first
}

// restamp lets a restore or a rewind change the origins of the requests that it has undone.
func (a *agenda) restamp(change func(*stamp)) {
	for _, jobs := range [][]*Job{a.derived, a.reports} {
		for _, j := range jobs {
			change(&j.stamp)
		}
	}
}

func (db *DB) runReports() {
	a := &db.agenda
	jobs := a.reports
	a.reports = a.spareReports
	slices.SortFunc(jobs, compareJobs)
	for _, j := range jobs {
		db.catchUpHeld()
		j.perform()
	}
	a.spareReports = emptied(jobs)
}

// AtSettle has fn called once, as a callback, at the next point of settling when
// nothing is queued and every change has been delivered. The name is for [ErrCascade].
// Derived state should use a [Job] instead, which runs before logic does.
func (db *DB) AtSettle(name string, fn func()) {
	db.mustOwn()
	db.agenda.tasks = append(db.agenda.tasks, task{name, fn})
}

func (db *DB) runTasks() {
	a := &db.agenda
	tasks := a.tasks
	a.tasks = a.spareTasks
	for _, task := range tasks {
		db.catchUpHeld()
		db.protect(task.fn)
	}
	a.spareTasks = emptied(tasks)
}
