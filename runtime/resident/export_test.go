package resident

// Neglect makes every Task's last turn long enough ago for it to lose its slot.
func (r *Resident) Neglect() {
	r.do(func() {
		for _, t := range r.Tasks {
			t.LastTurn = t.LastTurn.Add(-neglectedAfter)
		}
	})
}
