package main

import "syscall"

// childAttributes wakes a child that is frozen when its parent dies, to find that out.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGCONT} }
