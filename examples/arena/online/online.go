package online

import (
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shoal-ecs/shoal/app"
	"github.com/shoal-ecs/shoal/examples/arena/combat"
	"github.com/shoal-ecs/shoal/examples/arena/scores"
	"github.com/shoal-ecs/shoal/examples/arena/ships"
	"github.com/shoal-ecs/shoal/examples/arena/space"
	"github.com/shoal-ecs/shoal/examples/arena/wisps"
	"github.com/shoal-ecs/shoal/plugins/replication"
	"github.com/shoal-ecs/shoal/plugins/transforms"
)

// Plugin provides the *[replication.Server], and needs [Seats] to be supplied.
var Plugin = app.NewPlugin("online",
	scores.Plugin,
	wisps.Plugin,
	app.Provide(newServer, newRoster),
	app.System("show", show),
	app.System("blast", blast),

	// Early systems stop after the server, which tells its clients the true reason.
	app.System("roster", (*Roster).System, app.In(app.Early)),
	app.System("join", join),
	app.System("obey", obey),
	app.System("drift", drift),
	app.System("leave", leave),

	app.System("hang-board", hangBoard, app.In(app.Startup)),
	app.System("update-board", updateBoard, app.In(app.Output)),
	app.System("update-gauges", updateGauges, app.In(app.Output)),
)

// Schema is what every client is sent. A client works out from tracks where things
// are, and from a shield's curve how charged it is, so a body or a shot is sent
// once, and a shield only when it is hit.
var Schema = replication.Schema{
	replication.Input[ships.Helm]().EachTick(),

	replication.Public[space.Track](),
	replication.Public[space.Body](),
	replication.Public[transforms.Transform2D]().As("Transform").
		Precision(1.0/64, "Position").Precision(1.0/1024, "Rotation").Predicted().Interpolated(teleport, "Rotation"),
	replication.Public[ships.Pilot](),
	replication.Public[ships.Helm](),
	replication.Public[ships.Turret](),
	replication.Public[combat.Shot](),
	replication.Public[combat.Health](),
	replication.Public[combat.Shield](),
	replication.Public[combat.Wreck](),
	replication.OwnerOnly[scores.Score](),
	replication.OwnerOnly[Gauge](),

	replication.Public[Arena](),
	replication.Public[Leaders](),
	replication.Public[Wisps]().Interpolated(teleport),
	replication.Public[News](),
}

// PageSchema adds what the page needs to predict its ship, and to show a blast.
var PageSchema = append(replication.Schema{
	replication.OwnerOnly[space.Velocity]().Precision(1.0 / 64).Predicted(),
	replication.Event[Blast](),
}, Schema...)

// teleport is further than anything flies between two updates, and less far than a blink.
const teleport = 100

// Seats is how many may play at once.
type Seats int

// The limits on what comes from a client.
const (
	MaxInputBytes = 256
	MaxInputRate  = 120 // in a second
	MaxNameLength = 16  // in characters
)

func newServer(room *app.Room, seats Seats) (*replication.Server, error) {
	return replication.Attach(room, PageSchema,
		replication.AlsoAccept(Schema),
		replication.SendRate(30),
		replication.InheritVisibility(),
		replication.Authenticate(checkName),
		replication.MaxClients(int(seats)),
		replication.InputSize(MaxInputBytes),
		replication.InputRate(MaxInputRate, MaxInputRate),
		replication.Timeout(10*time.Second),
		replication.ReconnectWindow(5*time.Second),
	)
}

// checkName admits anybody whose credentials will do as a name.
func checkName(_ *http.Request, credentials string) (string, error) {
	name := strings.TrimSpace(credentials)
	// Spaces of every width are graphic. Persian and emoji also need the two joiners, which are not.
	unprintable := func(r rune) bool { return !unicode.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r) }
	visible := func(r rune) bool { return unicode.IsPrint(r) && r != ' ' }
	if !strings.ContainsFunc(name, visible) || utf8.RuneCountInString(name) > MaxNameLength || strings.ContainsFunc(name, unprintable) {
		return "", fmt.Errorf("a name is 1 to %d printable characters", MaxNameLength)
	}
	return name, nil
}
