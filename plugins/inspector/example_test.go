package inspector_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"go.uber.org/fx"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/plugins/inspector"
)

func ExamplePlugin() {
	fx.New(app.New(
		inspector.Plugin("localhost:7070", inspector.Editable()),
		// The program's own plugins go here.
	)).Run()
}

func ExampleListen() {
	in, err := inspector.Listen("localhost:0")
	check(err)
	defer in.Close()

	rooms := app.NewRooms(in.Plugin())
	defer rooms.Close()

	for _, name := range []string{"duel", "melee"} {
		_, err := rooms.Open(context.Background(), name)
		check(err)
	}
	response, err := http.Get(in.URL() + "api/rooms")
	check(err)
	defer response.Body.Close()
	list, err := io.ReadAll(response.Body)
	check(err)
	fmt.Print(string(list))
	// Output: {"editable":false,"rooms":["duel","melee"]}
}

func ExampleToken() {
	var scrape http.Handler // such as promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	in, err := inspector.Listen(":7070",
		inspector.Token(os.Getenv("INSPECTOR_TOKEN")),
		inspector.Mount("GET /metrics", scrape),
	)
	check(err)
	defer in.Close()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
