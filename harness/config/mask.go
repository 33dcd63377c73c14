package config

import (
	"net/url"
	"slices"
	"strings"
)

const hidden = "****"

// Mask hides a key, leaving just enough of a long one to tell it from another.
func Mask(key string) string {
	switch runes := []rune(key); {
	case key == "":
		return ""
	case len(runes) < 20:
		return hidden
	default:
		return hidden + string(runes[len(runes)-4:])
	}
}

// maskURL drops the parts of a URL that can hold a credential.
func maskURL(raw string) string {
	u, err := url.Parse(raw)
	if err != nil || u.User == nil && u.RawQuery == "" {
		return raw
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}

// maskArgs hides the values of options such as --token, and passwords in URLs.
func maskArgs(args []string) []string {
	secret := func(name string) bool {
		return slices.ContainsFunc([]string{"key", "token", "secret", "password"}, func(word string) bool {
			return strings.HasSuffix(strings.ToLower(name), word)
		})
	}
	masked := slices.Clone(args)
	for i, arg := range args {
		switch name, _, paired := strings.Cut(arg, "="); {
		case i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && secret(args[i-1]):
			masked[i] = hidden
		case paired && secret(name):
			masked[i] = name + "=" + hidden
		case strings.Contains(arg, "://"):
			masked[i] = maskURL(arg)
		}
	}
	return masked
}
