package push

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"
)

const (
	queueLength = 1024
	workers     = 8
	attempts    = 3
	timeout     = 10 * time.Second // of one attempt
	firstPause  = time.Second
	lifetime    = 24 * time.Hour // at the service; no card lasts longer
)

// Message is one push.
type Message struct {
	To      *Device
	Payload []byte // under 1 KiB
	Gone    func() // is called if the service no longer knows the subscription
}

// Sender posts messages in the background, a few at a time.
type Sender struct {
	Services
	client *http.Client
	warn   func(error)
	queue  chan Message
	stop   context.CancelFunc
	done   sync.WaitGroup
}

var (
	errGone = errors.New("the subscription has ended")
	errBusy = errors.New("the service is busy")
	errFull = fmt.Errorf("a notification was dropped, because %d are waiting to be sent", queueLength)
)

// Start starts a Sender. warn is told of each message that is given up on, and
// never of an endpoint's path, which is a secret.
func Start(services Services, warn func(error)) *Sender {
	ctx, stop := context.WithCancel(context.Background())
	s := &Sender{Services: services, warn: warn, queue: make(chan Message, queueLength), stop: stop, client: &http.Client{
		Timeout: timeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // it could lead anywhere
	}}
	for range workers {
		s.done.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case m := <-s.queue:
					s.deliver(ctx, m)
				}
			}
		})
	}
	return s
}

// Send queues a message, or drops it if the queue is full. It never blocks.
func (s *Sender) Send(m Message) {
	select {
	case s.queue <- m:
	default:
		s.warn(errFull)
	}
}

// Close drops what has not been sent, and returns once nothing is running.
func (s *Sender) Close() {
	s.stop()
	s.done.Wait()
	s.client.CloseIdleConnections()
}

func (s *Sender) deliver(ctx context.Context, m Message) {
	err := s.post(ctx, m)
	for attempt := 1; attempt < attempts && errors.Is(err, errBusy); attempt++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(firstPause << (2 * (attempt - 1))):
			err = s.post(ctx, m)
		}
	}
	switch {
	case errors.Is(err, errGone):
		m.Gone()
	case err != nil && ctx.Err() == nil:
		s.warn(fmt.Errorf("a notification was not sent: %w", err))
	}
}

func (s *Sender) post(ctx context.Context, m Message) error {
	request, err := s.request(ctx, m)
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%w or out of reach: %s: %w", errBusy, request.URL.Host, failure.Err)
	}
	response.Body.Close()
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil
	case status == http.StatusNotFound, status == http.StatusGone:
		return errGone
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return fmt.Errorf("%w: %s answered %d", errBusy, request.URL.Host, status)
	default:
		return fmt.Errorf("%s answered %d", request.URL.Host, status)
	}
}

func (s *Sender) request(ctx context.Context, m Message) (*http.Request, error) {
	if err := s.Check(m.To.Subscription); err != nil { // it may have been stored under another list
		return nil, err
	}
	body, err := seal(m.To.Keys, m.Payload)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.To.Endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	authorization, err := m.To.authorization(request.URL, time.Now())
	request.Header = http.Header{
		"Authorization": {authorization}, "Content-Encoding": {"aes128gcm"}, "Content-Type": {"application/octet-stream"},
		"Ttl": {strconv.Itoa(int(lifetime.Seconds()))}, "Urgency": {"high"},
	}
	return request, err
}
