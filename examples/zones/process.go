package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// childVariable tells a zone process that its standard input leads to its parent.
const childVariable = "ZONES_CHILD"

// stopLimit is how long a process may take to hand its zones over.
const stopLimit = 30 * time.Second

// A process is this program, run again as a zone process.
type process struct {
	*os.Process
	input io.Writer
	ready chan struct{} // closed when it stands by, or has ended
	done  chan struct{}
	state *os.ProcessState // once it is done
}

func startProcess(s settings) (*process, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(program, "-join", "-namespace", s.namespace, "-lease", s.lease.String(), fmt.Sprint("-commits=", s.commits))
	command.Env = append(os.Environ(), childVariable+"=1", urlVariable+"="+s.url)
	command.Stderr, command.SysProcAttr = os.Stderr, childAttributes()
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("cannot start a zone process: %w", err)
	}
	p := &process{Process: command.Process, input: input, ready: make(chan struct{}), done: make(chan struct{})}
	go func() {
		bufio.NewScanner(output).Scan()
		close(p.ready)
		_ = command.Wait() // the state says it all
		p.state = command.ProcessState
		close(p.done)
	}()
	return p, nil
}

// followParent is the child's end of the pipe, which works where signals do not. A byte
// ends the context. If the pipe closes, the parent has died, and the child does too.
func followParent(ctx context.Context) context.Context {
	if os.Getenv(childVariable) == "" {
		return ctx
	}
	ctx, stop := context.WithCancel(ctx)
	go func() {
		for input := bufio.NewReader(os.Stdin); ; stop() {
			if _, err := input.ReadByte(); err != nil {
				os.Exit(1)
			}
		}
	}()
	return ctx
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) askToStop() {
	_, _ = io.WriteString(p.input, "\n") // which fails only if it has ended
}

// stop has the process hand its zones over, and waits for that.
func (p *process) stop() error {
	p.askToStop()
	select {
	case <-p.done:
	case <-time.After(stopLimit):
		p.kill()
		return fmt.Errorf("process %d did not stop within %v, and was killed", p.Pid, stopLimit)
	}
	if !p.state.Success() {
		return p.failure()
	}
	return nil
}

// stopAll stops processes at once, so that no zone is handed from one to the next.
func stopAll(processes []*process) error {
	errs := make([]error, len(processes))
	var stopping sync.WaitGroup
	for i, p := range processes {
		stopping.Go(func() { errs[i] = p.stop() })
	}
	stopping.Wait()
	return errors.Join(errs...)
}

func (p *process) kill() {
	_ = p.Kill() // as in askToStop
	<-p.done
}

func (p *process) failure() error { return fmt.Errorf("process %d ended with %v", p.Pid, p.state) }
