// Package version says which release and which build this binary is.
package version

import "runtime/debug"

// Number is the release, without a "v" prefix.
const Number = "0.1.0"

// Build identifies the source that the binary was built from, as
// "git:<revision>" with ":dirty" added for uncommitted changes. It is empty
// when the build recorded no revision.
func Build() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	var revision, dirty string
	for _, s := range info.Settings {
		switch {
		case s.Key == "vcs.revision":
			revision = s.Value
		case s.Key == "vcs.modified" && s.Value == "true":
			dirty = ":dirty"
		}
	}
	if revision == "" {
		return ""
	}
	return "git:" + revision + dirty
}
