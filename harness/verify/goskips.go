package verify

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"

	"free4chat-agent/harness/workspace"
)

// skipsEveryGoTest reports whether the project has Go tests and each of them
// skips outright. Asking "go test -v" instead would bury a failure in the output
// of the tests that pass.
func skipsEveryGoTest(p *workspace.Project) bool {
	tree, err := p.Walk(context.Background(), ".")
	if err != nil {
		return false
	}
	found, scanner := false, p.Scanner()
	for _, source := range tree.Sources {
		if !strings.HasSuffix(source.Path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), source.Path, scanner.Text(source), parser.SkipObjectResolution)
		if err != nil {
			continue // Go has not built it either
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && isGoTest(f) {
				if found = true; !slices.ContainsFunc(f.Body.List, isSkip) {
					return false
				}
			}
		}
	}
	return found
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
