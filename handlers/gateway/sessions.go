package gateway

import (
	"context"
	"errors"
	"sync"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/spark"
)

// seeder gives each session the settings that its engine could not be started with, before its first call.
type seeder struct {
	mu   sync.Mutex
	done map[[3]string]bool // by node, user and session
}

// rememberedSessions bounds the memory. A session that is forgotten is only asked again.
const rememberedSessions = 10000

func (s *seeder) seed(ctx context.Context, session spark.Session, settings compute.Settings) error {
	key := [3]string{session.Host, session.User, session.ID}
	s.mu.Lock()
	done := s.done[key]
	s.mu.Unlock()
	if done || len(settings) == 0 {
		return nil
	}
	err := session.Seed(ctx, settings)
	if refusal, refused := errors.AsType[spark.RefusalError](err); refused {
		return fault.New(fault.WrongState, "The cluster's Spark settings could not be applied to your session: %v", refusal)
	} else if err != nil {
		return errUnreachable
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done == nil || len(s.done) >= rememberedSessions {
		s.done = map[[3]string]bool{}
	}
	s.done[key] = true
	return nil
}
