package checks

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
)

// Go reports skipped tests only with -v, which buries a failure in the output of
// the tests that pass. So their sources are read.

// goTest is a test function, and whether its file is built only under a condition.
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
			case !strings.HasSuffix(name, "_test.go"):
				return nil
			}
			text := manifest("", name)
			// Go has not built a file that does not parse either.
			if file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution); err == nil {
				for _, decl := range file.Decls {
					if f, ok := decl.(*ast.FuncDecl); ok && isGoTest(f) && !yield(goTest{f, strings.Contains(text[:file.Package-1], "//go:build")}) {
						return fs.SkipAll
					}
				}
			}
			return nil
		})
	}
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

func isGoTest(f *ast.FuncDecl) bool {
	name := f.Name.Name
	return f.Recv == nil && f.Body != nil && name != "TestMain" &&
		(strings.HasPrefix(name, "Test") || strings.HasPrefix(name, "Fuzz") || strings.HasPrefix(name, "Example"))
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
