package embedded_test

import (
	"fmt"
	"log"
	"os"

	"github.com/shoal-ecs/shoal/plugins/cluster/embedded"
)

func ExampleConnect() {
	folder, err := os.MkdirTemp("", "shoal")
	if err != nil {
		log.Fatal(err)
	}
	servers := "" // from a flag, say
	conn, closeAll, err := embedded.Connect(servers, folder)
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	defer closeAll()
	fmt.Println(conn.IsConnected())
	// Output: true
}
