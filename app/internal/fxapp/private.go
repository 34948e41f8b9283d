package fxapp

// This file holds all that depends on fx's unexported names and on package unsafe.

import (
	"reflect"
	"sync"
	"unsafe"

	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"
)

// layout lists each unexported field that is used, by its path from fx.App.
var layout = []struct {
	path []string
	kind reflect.Kind
}{
	{[]string{"validate"}, reflect.Bool},
	{[]string{"lifecycle", "Lifecycle", "hooks"}, reflect.Slice},
	{[]string{"root", "app"}, reflect.Pointer},
	{[]string{"root", "parent"}, reflect.Pointer},
	{[]string{"root", "modules"}, reflect.Slice},
	{[]string{"root", "log"}, reflect.Interface},
	{[]string{"root", "logConstructor"}, reflect.Pointer},
	{[]string{"root", "provides", "Target"}, reflect.Interface},
	{[]string{"root", "provides", "Private"}, reflect.Bool},
	{[]string{"root", "provides", "SupplyType"}, reflect.Interface},
	{[]string{"root", "invokes", "Target"}, reflect.Interface},
	{[]string{"root", "decorators", "Target"}, reflect.Interface},
}

// knownLayout reports whether the linked version of fx is built as this file expects.
var knownLayout = sync.OnceValue(func() bool {
	for _, want := range layout {
		if t := typeAt(want.path...); t == nil || t.Kind() != want.kind {
			return false
		}
	}
	option := reflect.TypeFor[fx.Option]()
	apply, found := option.MethodByName("apply")
	return option.NumMethod() == 2 && found && apply.Index == 1 &&
		apply.Type == reflect.FuncOf([]reflect.Type{typeAt("root")}, nil, false) &&
		typeAt("root", "log") == reflect.TypeFor[fxevent.Logger]()
})

func typeAt(path ...string) reflect.Type {
	t := reflect.TypeFor[fx.App]()
	for _, name := range path {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct {
			return nil
		}
		f, found := t.FieldByName(name)
		if !found {
			return nil
		}
		t = f.Type
	}
	return t
}

// field returns a field that can be read and set, though it is unexported.
func field(v reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		f := reflect.Indirect(v).FieldByName(name)
		v = reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
	}
	return v
}

// applier has the same method table as fx.Option, which no other package can implement,
// so a value of either interface can be used as the other.
type applier interface {
	String() string
	apply(module)
}

// A module is a pointer to fx's record of an fx.Module, or of the app's own options.
type module struct{ pointer unsafe.Pointer }

// onApply is called when fx.New comes to it in a list of options.
type onApply func(module)

func (onApply) String() string   { return "app.New or app.Host" }
func (f onApply) apply(m module) { f(m) }

func (f onApply) option() fx.Option {
	var a applier = f
	return *(*fx.Option)(unsafe.Pointer(&a))
}

// add does what listing option in the module does.
func (m module) add(option fx.Option) { (*(*applier)(unsafe.Pointer(&option))).apply(m) }

func (m module) field(path ...string) reflect.Value {
	return field(reflect.NewAt(typeAt("root").Elem(), m.pointer), path...)
}

func (m module) exists() bool         { return m.pointer != nil }
func (m module) parent() module       { return module{m.field("parent").UnsafePointer()} }
func (m module) root() module         { return module{m.field("app", "root").UnsafePointer()} }
func (m module) hasOwnLogger() bool   { return !m.field("logConstructor").IsNil() }
func (m module) validating() bool     { return m.field("app", "validate").Bool() }
func (m module) hooks() reflect.Value { return m.field("app", "lifecycle", "Lifecycle", "hooks") }

func (m module) logger() *fxevent.Logger {
	return (*fxevent.Logger)(m.field("log").Addr().UnsafePointer())
}

// tree returns m and every module below it, in the order of listing.
func (m module) tree() []module {
	all := []module{m}
	for _, child := range m.field("modules").Seq2() {
		all = append(all, module{child.UnsafePointer()}.tree()...)
	}
	return all
}

// functions reads the module's list "provides", "invokes" or "decorators".
func (m module) functions(list string) (functions []*function) {
	for _, entry := range m.field(list).Seq2() {
		target := field(entry, "Target").Interface()
		functions = append(functions, &function{
			Signature: SignatureOf(target), owner: owner{m, nameOf(target)},
			private: list == "provides" && field(entry, "Private").Bool(),
		})
	}
	return functions
}

// beforeProviding has fn called when fx comes to the module's constructors. By then every
// option of the app has been applied, and nothing has been invoked. The only call that fx makes
// then, also under fx.ValidateApp, is for the name of a supplied value's type.
func (m module) beforeProviding(fn func()) {
	type marker struct{}
	m.add(fx.Supply(marker{}, fx.Private))
	provides := m.field("provides")
	spy := typeSpy{reflect.TypeFor[marker](), sync.OnceFunc(fn)}
	field(provides.Index(provides.Len()-1), "SupplyType").Set(reflect.ValueOf(spy))
}

type typeSpy struct {
	reflect.Type
	asked func()
}

func (t typeSpy) String() string {
	t.asked()
	return t.Type.String()
}
