package web_test

import (
	"testing"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
)

func TestTheMainFlowInOtherBrowsers(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *browsertest.Page{"Firefox": browsertest.Firefox, "WebKit": browsertest.WebKit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			a, p := s.agent("Proto", proto), start(t)
			p.Join(s.OwnerURL, "Ada")
			p.StartTask("Fix the coupons")
			task := a.takes("Fix the coupons")
			a.asks(task, "In which time zone?", room.Field{ID: "answer", Type: room.FieldText})
			p.Answer("time zone", "UTC")
			p.See(".answers", "UTC")

			c := a.drafts(task).revise(couponFix()...)
			c.report()
			p.OpenChange()
			p.See(".checks", "2 checks passed")
			p.CommentOnChange("AddDate", "Good.")
			picture(p, "change-"+name)
			p.Choose("Apply")
			c.becomes(room.DoApply, room.ChangeApplied)
			p.WaitChange("applied")
		})
	}
}
