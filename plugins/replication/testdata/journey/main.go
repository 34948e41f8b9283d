// Command journey is the Go client's part in journey_test.go, natively and in a browser.
// It takes the URL of the server and the URL to post its report to.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/shoal-ecs/shoal/database"
	"github.com/shoal-ecs/shoal/plugins/replication"
)

type (
	Position struct{ X, Y float64 }
	Move     struct{ X, Y float64 }
)

var schema = replication.Schema{replication.Public[Position](), replication.Input[Move]()}

func main() {
	report, err := journey(context.Background(), os.Args[1])
	if err != nil {
		report = err.Error()
	}
	if _, err := http.Post(os.Args[2], "text/plain", strings.NewReader(report)); err != nil {
		panic(err)
	}
}

func journey(ctx context.Context, url string) (string, error) {
	db, changes := database.New(), 0
	client, err := replication.Dial(ctx, url, schema, db)
	if err != nil {
		return "", err
	}
	database.Register[Position](db).ChangedKeys().Subscribe(func(database.Event) { changes++ })
	end := follow(ctx, client)
	report := fmt.Sprintf("%d entities, %d changes\n%s\n", db.Count(), changes, end)

	first, err := replication.Dial(ctx, url, schema, database.New())
	if err != nil {
		return "", err
	}
	heir, err := replication.Dial(ctx, url, schema, database.New(), replication.Resume(first.Token()))
	if err != nil {
		return "", err
	}
	report += follow(ctx, first) + "\n"
	if err := replication.Send(ctx, heir, Move{Y: 1}); err != nil {
		return "", err
	}
	return report + follow(ctx, heir), nil
}

// follow answers each full update with an input, and says how the session ended.
func follow(ctx context.Context, client *replication.Client) string {
	for {
		update, err := client.Next(ctx)
		if err != nil {
			cause, _ := errors.AsType[replication.Cause](err)
			return fmt.Sprint(int(cause), " ", strings.TrimPrefix(err.Error(), "replication: "))
		}
		if update.Full {
			_ = replication.Send(ctx, client, Move{}) // if it is offline, another full update follows
		}
	}
}
