package async_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/app/apptest"
	"github.com/shoal-ecs/shoal/core"
	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/groups"
	"github.com/shoal-ecs/shoal/plugins/async"
)

type (
	URL  string
	Page struct{ Body, Problem string }
)

// fetch stands for a request, which takes ten seconds.
func fetch(ctx context.Context, url URL) (string, error) {
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(10 * time.Second):
	}
	if strings.HasSuffix(string(url), "/missing") {
		return "", errors.New("not found")
	}
	return "the page at " + string(url), nil
}

func newFetcher(db *database.DB, urls *database.Component[URL], pages *database.Component[Page]) app.Logic {
	unfetched := groups.New(db, groups.With(urls), groups.Without(pages))
	input := func(key core.Key) URL {
		url, _ := urls.Get(key)
		return url
	}
	apply := func(r async.Result[string]) {
		page := Page{Body: r.Value}
		if r.Err != nil {
			page.Problem = r.Err.Error()
		}
		pages.Set(r.Key, page)
	}
	return async.New(unfetched, input, fetch, apply,
		async.Workers(8),
		async.Timeout(time.Minute),
		async.Retry(3, time.Second, time.Minute),
		async.RestartOn(urls),
	).System()
}

func TestFetcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := apptest.Start(t, app.OnDemand(), app.System("fetch", newFetcher))
		urls, pages := database.Register[URL](room.DB()), database.Register[Page](room.DB())
		key := room.DB().Spawn(urls.Of("/missing"))

		room.Await(func() bool { return pages.Has(key) })
		page, _ := pages.Get(key)
		assert.Equal(t, "not found", page.Problem)
		assert.Equal(t, (4*10+1+2+4)*time.Second, room.Now().Elapsed) // four attempts and three waits
	})
}
