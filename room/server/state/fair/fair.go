// Package fair decides what a full Room lets go of, so that no scope and no
// sender can push out another's history.
//
// A scope may hold one share, and the Room holds Shares of them. When either is
// full, the sender who holds the most of it loses their oldest item.
package fair

import "slices"

// Shares is how many full scopes a Room holds.
const Shares = 4

// Item is something that a Room keeps. Its Account never changes.
type Item interface {
	comparable
	Account() (scope, sender string, bytes int)
}

// Load is an amount of items.
type Load struct{ Count, Bytes int }

// Shelf holds items in the order of their arrival. The zero value is empty.
type Shelf[T Item] struct {
	all    pool[T]
	scopes map[string]*pool[T]
}

// All returns every item, and is good until the next change.
func (s *Shelf[T]) All() []T { return s.all.items }

// In is All for one scope.
func (s *Shelf[T]) In(scope string) []T {
	if p := s.scopes[scope]; p != nil {
		return p.items
	}
	return nil
}

// Bytes returns the size of all items.
func (s *Shelf[T]) Bytes() int { return s.all.bytes }

// Add puts an item last.
func (s *Shelf[T]) Add(item T) {
	scope, _, _ := item.Account()
	if s.scopes == nil {
		s.scopes = map[string]*pool[T]{}
	}
	if s.scopes[scope] == nil {
		s.scopes[scope] = new(pool[T])
	}
	s.all.add(item)
	s.scopes[scope].add(item)
}

// Remove takes away an item that is there.
func (s *Shelf[T]) Remove(item T) {
	scope, _, _ := item.Account()
	s.all.remove(item)
	if s.scopes[scope].remove(item); len(s.In(scope)) == 0 {
		delete(s.scopes, scope)
	}
}

// Excess returns the next item that must make way for the newest, if any must.
func (s *Shelf[T]) Excess(share Load) (item T, found bool) {
	scope, _, _ := s.all.newest().Account()
	if item, found = s.scopes[scope].excess(share); found {
		return item, true
	}
	return s.all.excess(Load{Shares * share.Count, Shares * share.Bytes})
}

type pool[T Item] struct {
	items   []T
	bytes   int
	senders map[string]Load
}

func (p *pool[T]) newest() T { return p.items[len(p.items)-1] }

func (p *pool[T]) add(item T) {
	p.items = append(p.items, item)
	p.charge(item, 1)
}

func (p *pool[T]) remove(item T) {
	// It is usually near the front, so that is the part to move.
	i := slices.Index(p.items, item)
	copy(p.items[1:], p.items[:i])
	clear(p.items[:1])
	p.items = p.items[1:]
	p.charge(item, -1)
}

func (p *pool[T]) charge(item T, sign int) {
	_, sender, bytes := item.Account()
	if p.senders == nil {
		p.senders = map[string]Load{}
	}
	held := p.senders[sender]
	p.senders[sender] = Load{held.Count + sign, held.Bytes + sign*bytes}
	if p.bytes += sign * bytes; held.Count+sign == 0 {
		delete(p.senders, sender)
	}
}

func (p *pool[T]) excess(limit Load) (item T, found bool) {
	measure := func(l Load) int { return l.Bytes }
	if len(p.items) > limit.Count {
		measure = func(l Load) int { return l.Count }
	} else if p.bytes <= limit.Bytes || len(p.items) == 1 {
		return item, false
	}
	most := 0
	for _, held := range p.senders {
		most = max(most, measure(held))
	}
	// The newest never makes way for itself.
	i := slices.IndexFunc(p.items[:len(p.items)-1], func(item T) bool {
		_, sender, _ := item.Account()
		return measure(p.senders[sender]) == most
	})
	return p.items[max(i, 0)], true
}
