package checks

import (
	"path"
	"strings"
)

// Role is a reason to read a changed file with more care: it decides whether
// checks pass, or it runs later without being asked.
type Role string

// The roles, worded to follow "This Change touches".
const (
	Tests         Role = "tests"
	Definitions   Role = "check definitions"
	CI            Role = "CI"
	Hooks         Role = "hooks"
	AgentSettings Role = "an agent's settings"
)

// roles is in order of precedence. A pattern that ends in a slash matches a
// folder at any depth, and another the end of a path. All are in lower case.
var roles = []struct {
	role     Role
	patterns string
}{
	{Definitions, File},
	{AgentSettings, `.claude/ .codex/ .cursor/ .gemini/ .qwen/ .opencode/ .pi/ .hermes/ .goose/ .windsurf/ .protoagent/ .agents/ .github/copilot/
		.github/instructions/ .github/copilot-instructions.md claude.md claude.local.md agents.md agents.override.md gemini.md qwen.md .hermes.md
		.mcp.json mcp.json opencode.json opencode.jsonc .cursorrules .windsurfrules .clinerules .goosehints .aider.conf.yml`},
	{Hooks, `.husky/ .githooks/ githooks/ git-hooks/ .hooks/ .pre-commit-config.y*ml lefthook.* .lefthook.* .lintstagedrc* .envrc
		.vscode/tasks.json .vscode/settings.json .devcontainer/ .gitattributes .gitmodules`},
	{CI, `.github/workflows/ .github/actions/ .gitea/workflows/ .forgejo/workflows/ .circleci/ .buildkite/ .woodpecker/ .gitlab/ci/ .gitlab-ci.y*ml
		.travis.yml .drone.yml .woodpecker.y*ml jenkinsfile* azure-pipelines*.y*ml bitbucket-pipelines.yml cloudbuild.y*ml *appveyor.yml`},
	{Definitions, `makefile gnumakefile *.mk justfile taskfile.y*ml package.json pyproject.toml setup.py setup.cfg tox.ini pytest.ini noxfile.py
		conftest.py manage.py go.mod go.work cargo.toml .cargo/ pom.xml .mvn/ mvnw build.gradle* settings.gradle* gradlew cmakelists.txt
		jest.config.* vitest.config.* vitest.workspace.* playwright.config.* karma.conf.* .mocharc* .npmrc`},
	{Tests, `test/ tests/ __tests__/ spec/ e2e/ testdata/ fixtures/ __fixtures__/ __snapshots__/ __mocks__/
		*_test.* test_*.py tests.py tests.rs *.test.* *.spec.* *_spec.rb`},
}

var testClass = pattern(`(Test|Tests|IT|Spec)\.(java|kt|scala|groovy|cs|swift|php)$`)

// RoleOf returns the role of a path, going by its name, or "" if it has none.
func RoleOf(name string) Role {
	parts := strings.Split(strings.ToLower(name), "/")
	dirs := "/" + strings.Join(parts[:len(parts)-1], "/") + "/"
	for _, r := range roles {
		for p := range strings.FieldsSeq(r.patterns) {
			end := path.Join(parts[max(0, len(parts)-1-strings.Count(p, "/")):]...)
			if strings.HasSuffix(p, "/") && strings.Contains(dirs, "/"+p) || matches(p, end) {
				return r.role
			}
		}
	}
	if testClass().MatchString(name) {
		return Tests
	}
	return ""
}
