package checks

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// skipsEveryGoTest reports whether the project has Go tests and each of them
// skips outright. Asking "go test -v" instead would bury a failure in the output
// of the tests that pass.
func skipsEveryGoTest(dir string) bool {
	skips, runs := false, false
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error { // what cannot be read holds no test
		switch {
		case runs:
			return fs.SkipAll
		case err != nil || entry.IsDir() && name != dir && holdsNoProject(entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(name, "_test.go"):
			return nil
		}
		// Go has not built a file that does not parse either.
		if file, err := parser.ParseFile(token.NewFileSet(), name, manifest("", name), parser.SkipObjectResolution); err == nil {
			for _, decl := range file.Decls {
				if f, ok := decl.(*ast.FuncDecl); ok && isGoTest(f) {
					skipped := slices.ContainsFunc(f.Body.List, isSkip)
					skips, runs = skips || skipped, runs || !skipped
				}
			}
		}
		return nil
	})
	return skips && !runs
}

func isGoTest(f *ast.FuncDecl) bool {
	name := f.Name.Name
	return f.Recv == nil && f.Body != nil && name != "TestMain" &&
		(strings.HasPrefix(name, "Test") || strings.HasPrefix(name, "Fuzz") || strings.HasPrefix(name, "Example"))
}

func isSkip(stmt ast.Stmt) bool {
	if expr, ok := stmt.(*ast.ExprStmt); ok {
		if call, ok := expr.X.(*ast.CallExpr); ok {
			method, ok := call.Fun.(*ast.SelectorExpr)
			return ok && slices.Contains([]string{"Skip", "Skipf", "SkipNow"}, method.Sel.Name)
		}
	}
	return false
}
