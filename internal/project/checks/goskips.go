package checks

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Go reports skipped tests only with -v, which buries a failure in the output of
// the tests that pass. So their sources are read.

// ranNoGoTest is for a check whose output names no test. With -v, that means
// that a TestMain has quit, or else that it has silenced them.
func (c Check) ranNoGoTest() bool {
	verbose := strings.HasPrefix(c.ID, goTests) && slices.Contains(c.Argv, "-v")
	return everyGoTest(c.Cwd, func(t goTest) bool { return t.skips() || verbose && t.constrained })
}

// goTest is a test function, and whether its file or its package's TestMain lets
// it run only under a condition.
type goTest struct {
	*ast.FuncDecl
	constrained bool
}

func goTestsIn(dir string) iter.Seq[goTest] {
	return func(yield func(goTest) bool) {
		_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error { // what cannot be read holds no test
			switch {
			case err != nil || entry.IsDir() && name != dir && holdsNoProject(entry.Name()):
				return fs.SkipDir
			case entry.IsDir() && slices.ContainsFunc(goTestsOfPackage(name), func(t goTest) bool { return !yield(t) }):
				return fs.SkipAll
			}
			return nil
		})
	}
}

func goTestsOfPackage(dir string) (tests []goTest) {
	names, _ := fs.Glob(os.DirFS(dir), "*_test.go") // the pattern is valid
	mayQuit := false
	for _, name := range names {
		text := manifest(dir, name)
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		if err != nil { // Go has not built it either
			continue
		}
		for _, decl := range file.Decls {
			switch f, ok := decl.(*ast.FuncDecl); {
			case !ok || f.Recv != nil || f.Body == nil:
			case f.Name.Name == "TestMain":
				mayQuit = mayQuit || quitsEarly(f.Body)
			case isGoTest(f.Name.Name):
				tests = append(tests, goTest{f, strings.Contains(text[:file.Package-1], "//go:build")})
			}
		}
	}
	for i := range tests {
		tests[i].constrained = tests[i].constrained || mayQuit
	}
	return tests
}

// quitsEarly looks for a return of the function's own, or an Exit(0).
func quitsEarly(body *ast.BlockStmt) (found bool) {
	ast.Inspect(body, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncLit:
			return false
		case *ast.ReturnStmt:
			found = true
		case *ast.CallExpr:
			found = found || isExitZero(node)
		}
		return true
	})
	return found
}

// everyGoTest reports whether the folder has Go tests, and each of them is so.
func everyGoTest(dir string, is func(goTest) bool) (found bool) {
	for test := range goTestsIn(dir) {
		if found = is(test); !found {
			break
		}
	}
	return found
}

func isGoTest(name string) bool {
	return strings.HasPrefix(name, "Test") || strings.HasPrefix(name, "Fuzz") || strings.HasPrefix(name, "Example")
}

// skips reports whether the test skips outright.
func (t goTest) skips() bool {
	return slices.ContainsFunc(t.Body.List, func(stmt ast.Stmt) bool {
		expr, ok := stmt.(*ast.ExprStmt)
		return ok && isSkip(expr.X)
	})
}

// maySkip also counts a condition, and any helper that is given the test's t.
func (t goTest) maySkip() bool {
	params := t.Type.Params.List
	if t.constrained || len(params) == 0 { // an example runs only if it has output
		return true
	}
	isT := func(arg ast.Expr) bool { return len(params[0].Names) > 0 && isName(arg, params[0].Names[0].Name) }
	for node := range ast.Preorder(t.Body) {
		if call, ok := node.(*ast.CallExpr); ok && (isSkip(call) || slices.ContainsFunc(call.Args, isT) && !isAssertion(call)) {
			return true
		}
	}
	return false
}

func isExitZero(call *ast.CallExpr) bool {
	function, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || !isName(function.Sel, "Exit") || len(call.Args) != 1 {
		return false
	}
	code, ok := call.Args[0].(*ast.BasicLit)
	return ok && code.Value == "0"
}

func isSkip(expr ast.Expr) bool {
	if call, ok := expr.(*ast.CallExpr); ok {
		method, ok := call.Fun.(*ast.SelectorExpr)
		return ok && isName(method.Sel, "Skip", "Skipf", "SkipNow")
	}
	return false
}

func isAssertion(call *ast.CallExpr) bool {
	function, ok := call.Fun.(*ast.SelectorExpr)
	return ok && isName(function.X, "assert", "require")
}

func isName(expr ast.Expr, names ...string) bool {
	ident, ok := expr.(*ast.Ident)
	return ok && slices.Contains(names, ident.Name)
}
