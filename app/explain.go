package app

import (
	"errors"
	"fmt"
	"log/slog"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"strings"

	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"

	"github.com/shoal-ecs/shoal/app/internal/fxapp"
)

// A startFailure says how the user learns that a start has failed.
type startFailure bool

const (
	logStart    startFailure = true // fx's Run only exits
	returnStart startFailure = false
)

// logTo keeps fx silent unless something fails, and then has it say so once. It leaves
// alone an app that has a logger of its own. The room's may be known only later, so log
// is called for each event.
func logTo(site *fxapp.Site, log func() *slog.Logger, start startFailure) fx.Option {
	if start == logStart && !site.ChoosesLogger() {
		return fx.Options()
	}
	return fx.WithLogger(func() fxevent.Logger { return fxLogger{log, start} })
}

type fxLogger struct {
	log   func() *slog.Logger
	start startFailure
}

func (l fxLogger) LogEvent(event fxevent.Event) {
	detail := fxevent.SlogLogger{Logger: l.log()}
	detail.UseLogLevel(slog.LevelDebug)
	detail.UseErrorLevel(slog.LevelDebug)
	detail.LogEvent(event)
	failed := func(message string, err error) {
		if err != nil {
			detail.Logger.Error(message, "error", explain(err))
		}
	}
	switch e := event.(type) {
	case *fxevent.Started:
		if l.start == logStart {
			failed("start failed", e.Err)
		}
	case *fxevent.Stopped:
		failed("stop failed", e.Err)
	}
}

// fx exports no types for these errors, so they are told by their text. One that
// does not match is passed on as it is.
var (
	systemText  = regexp.MustCompile(`failed to build app\.Logic\[name="(.*?)"\]`)
	siteText    = regexp.MustCompile(`function "[^"]*"\S* \(([^"]*?\.go:\d+)\)`)
	missingText = regexp.MustCompile(`^missing types?: (.*)`)
)

// remedies are by the start of a missing type's name.
var remedies = [][2]string{
	{"*database.Component[", "ask for it in app.System, app.Service or app.Provide, or list app.Component"},
	{"*app.Bus[", "ask for it in app.System, app.Service or app.Provide, or call app.BusOf"},
	{"database.Component[", "ask for a pointer to it"},
	{"app.Bus[", "ask for a pointer to it"},
	{"*relations.Relation[", "list app.Provide(relations.One[T]), or the same with Many"},
	{"*transforms.Space[", "list transforms.Plugin2D for a Space2D, or Plugin3D for a Space3D"},
	{"*app.Scope", "it is given to Logic.Start"},
	{"context.Context", "use Scope.Context, in Logic.Start"},
	{"*slog.Logger", "ask for the *app.Room, and use its Logger"},
	{"", "list the plugin or the app.Provide that has it, or app.Share it from the host; a component T is a *database.Component[T]"},
}

// An explanation is an error in better words than its cause has.
type explanation struct {
	text  string
	cause error
}

func (e explanation) Error() string { return e.text }
func (e explanation) Unwrap() error { return e.cause }

// explain leaves out fx's account of the functions that it generated on the way to
// a constructor that failed, or that asks for what nothing provides.
func explain(err error) error {
	root := err
	for isOfContainer(root) && errors.Unwrap(root) != nil {
		root = errors.Unwrap(root)
	}
	way := strings.TrimSuffix(err.Error(), root.Error())
	if way == "" {
		return err
	}
	who := "a function given to fx"
	sites := siteText.FindAllStringSubmatch(way, -1)
	if len(sites) > 0 {
		who = nameSite(sites[len(sites)-1][1])
	}
	if system := systemText.FindStringSubmatch(way); system != nil {
		who = fmt.Sprintf(`system "%s": %s`, system[1], who)
	}
	if !isOfContainer(root) {
		return explanation{fmt.Sprintf("app: %s failed: %s", who, strings.TrimPrefix(root.Error(), "app: ")), err}
	}
	if missing := missingText.FindStringSubmatch(root.Error()); missing != nil {
		for _, remedy := range remedies {
			if strings.HasPrefix(missing[1], remedy[0]) {
				return explanation{fmt.Sprintf("app: %s asks for %s, which nothing provides: %s", who, missing[1], remedy[1]), err}
			}
		}
	}
	return err
}

// nameSite gives no file of this module's plugins, which a user would seek among their own.
func nameSite(line string) string {
	_, here, _, _ := runtime.Caller(0)
	if strings.HasPrefix(line, path.Join(here, "../../plugins")+"/") && !strings.Contains(line, "_test.go:") {
		return fmt.Sprintf("plugin %q", path.Base(path.Dir(line)))
	}
	return "the function at " + path.Base(line)
}

// isOfContainer reports whether err comes from the container that fx is built on.
func isOfContainer(err error) bool { return reflect.TypeOf(err).PkgPath() == "go.uber.org/dig" }
