package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// The flag types of this file refuse a bad value while the command line is
// parsed, which makes it a usage error.

// choice is a flag with a fixed set of values.
type choice[T ~string] struct {
	value   *T
	allowed []string
}

func choiceVar[T ~string](cmd *cobra.Command, value *T, name, usage string, allowed ...string) {
	cmd.Flags().Var(choice[T]{value, allowed}, name, usage)
	complete(cmd, name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice[T]) Type() string   { return strings.Join(c.allowed, "|") }
func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Set(s string) error {
	if !slices.Contains(c.allowed, s) {
		return fmt.Errorf("use %s", strings.Join(c.allowed, " or "))
	}
	*c.value = T(s)
	return nil
}

// number is a flag for a whole number within bounds.
type number struct {
	set         func(int64)
	least, most int64
}

// numberVar leaves *value alone unless the flag is given.
func numberVar(cmd *cobra.Command, value *int, name, usage string, least, most int64) {
	cmd.Flags().Var(number{func(n int64) { *value = int(n) }, least, most}, name, usage)
}

// sequenceVar is for a position in a history, where 0 differs from absent.
func sequenceVar(cmd *cobra.Command, value **int64, name, usage string) {
	cmd.Flags().Var(number{func(n int64) { *value = &n }, 0, math.MaxInt64}, name, usage)
}

func (number) Type() string   { return "N" }
func (number) String() string { return "" }

func (f number) Set(s string) error {
	n, err := strconv.ParseInt(s, 10, 64)
	switch {
	case err == nil && f.least <= n && n <= f.most:
		f.set(n)
		return nil
	case f.most >= math.MaxInt32:
		return fmt.Errorf("use a whole number of %d or more", f.least)
	default:
		return fmt.Errorf("use a whole number from %d to %d", f.least, f.most)
	}
}

// pairs is a repeatable KEY=VALUE flag. A later key wins.
type pairs struct{ values *map[string]string }

func (pairs) Type() string   { return "KEY=VALUE" }
func (pairs) String() string { return "" }

func (p pairs) Set(s string) error {
	key, value, ok := strings.Cut(s, "=")
	if !ok || key == "" {
		return fmt.Errorf("use %s", p.Type())
	}
	if *p.values == nil {
		*p.values = map[string]string{}
	}
	(*p.values)[key] = value
	return nil
}

// require makes flags mandatory. An empty value counts as absent, since it is
// what an unset shell variable gives.
func require(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Lookup(name).Usage += " (required)"
	}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range names {
			if cmd.Flags().Lookup(name).Value.String() == "" {
				return usagef("--%s is required", name)
			}
		}
		return nil
	}
}

// complete gives a flag its shell completion.
func complete(cmd *cobra.Command, name string, values cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, values); err != nil {
		panic(err) // the flag is misspelt, or has one already
	}
}
