package conventions

import (
	"fmt"
	"go/token"
	"go/types"
	"strings"
)

// A lister has a line for each thing about a package that a program can rely on.
type lister struct {
	pkg   *types.Package
	lines []string
}

func features(pkg *types.Package) []string {
	l := &lister{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.spell(object.Type()))
		case *types.Func:
			l.add("func %s%s%s", name, l.parameters(object.Signature().TypeParams()), l.signature(object.Signature()))
		case *types.TypeName:
			l.declaration(object)
		}
	}
	return l.lines
}

func (l *lister) add(format string, arguments ...any) {
	l.lines = append(l.lines, "pkg "+strings.TrimPrefix(l.pkg.Path(), module)+", "+fmt.Sprintf(format, arguments...))
}

func (l *lister) declaration(object *types.TypeName) {
	if alias, ok := object.Type().(*types.Alias); ok {
		l.add("type %s%s = %s", object.Name(), l.parameters(alias.TypeParams()), l.spell(alias))
		return
	}
	t := object.Type().(*types.Named)
	head := "type " + object.Name() + l.parameters(t.TypeParams())
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		l.contract(head, underlying)
		return
	case *types.Struct:
		l.add("%s struct", head)
		l.fields(head, underlying)
		// A type with only pointer methods is stateful, and nobody compares its values.
		if types.Comparable(t) && (types.NewMethodSet(t).Len() != 0 || types.NewMethodSet(types.NewPointer(t)).Len() == 0) {
			l.add("%s struct, is comparable", head)
		}
	default:
		l.add("%s %s", head, l.spell(underlying))
	}
	byValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method := selection.Obj(); method.Exported() {
			receiver := object.Name()
			if byValue.Lookup(nil, method.Name()) == nil {
				receiver = "*" + receiver
			}
			l.add("method (%s) %s%s", receiver, method.Name(), l.signature(selection.Type().(*types.Signature)))
		}
	}
}

func (l *lister) fields(head string, s *types.Struct) {
	for field := range s.Fields() {
		t := field.Type()
		switch {
		case field.Exported() && field.Embedded():
			l.add("%s struct, embedded %s", head, l.spell(t))
		case field.Exported():
			l.add("%s struct, %s %s", head, field.Name(), l.spell(t))
		case field.Embedded():
			if pointer, ok := t.(*types.Pointer); ok {
				t = pointer.Elem()
			}
			if inner, ok := t.Underlying().(*types.Struct); ok {
				l.fields(head, inner)
			}
		}
	}
}

// contract gives an interface that users can implement one line with the names of
// all its methods, so that adding another changes it.
func (l *lister) contract(head string, i *types.Interface) {
	var names []string
	for method := range i.Methods() {
		if method.Exported() {
			names = append(names, method.Name())
			l.add("%s interface, %s%s", head, method.Name(), l.signature(method.Signature()))
		}
	}
	if len(names) < i.NumMethods() {
		l.add("%s interface, unexported methods", head)
	} else {
		l.add("%s interface { %s }", head, strings.Join(append(names, l.typeSets(i)...), "; "))
	}
}

func (l *lister) typeSets(i *types.Interface) (sets []string) {
	for embedded := range i.EmbeddedTypes() {
		if inner, ok := embedded.Underlying().(*types.Interface); !ok || !inner.IsMethodSet() {
			sets = append(sets, l.spell(embedded))
		}
	}
	return sets
}

func (l *lister) parameters(list *types.TypeParamList) string {
	var all []string
	for parameter := range list.TypeParams() {
		all = append(all, l.spell(parameter)+" "+l.spell(parameter.Constraint()))
	}
	return bracketed(all)
}

func bracketed(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return "[" + strings.Join(list, ", ") + "]"
}

func (l *lister) signature(s *types.Signature) string {
	var in, out []string
	for parameter := range s.Params().Variables() {
		in = append(in, l.spell(parameter.Type()))
	}
	if last := len(in) - 1; s.Variadic() {
		in[last] = "..." + strings.TrimPrefix(in[last], "[]")
	}
	for result := range s.Results().Variables() {
		out = append(out, l.spell(result.Type()))
	}
	results := strings.Join(out, ", ")
	if len(out) > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace("(" + strings.Join(in, ", ") + ") " + results)
}

// spell writes a type without the names that are free to change: those of parameters,
// of type parameters and of unexported types.
func (l *lister) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return fmt.Sprint("$", t.Index())
	case *types.Named:
		return l.named(t)
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", l.spell(t.Key()), l.spell(t.Elem()))
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.spell(t.Elem())
	case *types.Signature:
		return "func" + l.signature(t)
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
	}
	return types.TypeString(t, (*types.Package).Name)
}

func (l *lister) named(t *types.Named) string {
	name := t.Obj().Name()
	switch pkg := t.Obj().Pkg(); {
	case pkg == nil:
	case !t.Obj().Exported():
		return "unexported"
	case pkg != l.pkg:
		name = strings.TrimPrefix(pkg.Path(), module) + "." + name
	}
	var arguments []string
	for argument := range t.TypeArgs().Types() {
		arguments = append(arguments, l.spell(argument))
	}
	return name + bracketed(arguments)
}
