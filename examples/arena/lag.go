package main

import (
	"bytes"
	"net"
	"time"
)

// A laggingListener delays all that its connections carry, in each direction.
type laggingListener struct {
	net.Listener
	delay time.Duration
}

func (l laggingListener) Accept() (net.Conn, error) {
	outer, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	inner, served := net.Pipe()
	go l.carry(inner, outer)
	go l.carry(outer, inner)
	return served, nil
}

// carry copies until from ends, and then closes to.
func (l laggingListener) carry(to, from net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 256) // after which the sender has to wait
	go func() {
		defer close(packets)
		for buffer := make([]byte, 8<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(l.delay)}
		}
	}()
	defer to.Close()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			to.Close() // which ends the other direction, and that closes from
		}
	}
}
