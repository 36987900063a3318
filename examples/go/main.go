// Drives a car at a set speed and reads its sensors, with a client that is generated from the
// protos alone. docs/languages.md says how to build it.
//
//	carlad serve --config examples/pool.toml &
//	go run . ../rig.toml
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	carlad "carlad/v1"

	"google.golang.org/grpc"
)

const (
	steps = 60
	// Metres a second.
	wantedSpeed = 5
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run . RIG_FILE")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	if err := run(ctx, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// connect uses the calls that every version of gRPC for Go has.
func connect(address string) (*grpc.ClientConn, error) {
	return grpc.Dial(address, grpc.WithInsecure())
}

func run(ctx context.Context, rigFile string) error {
	address := os.Getenv("CARLAD_ADDR")
	if address == "" {
		address = "127.0.0.1:50051"
	}
	daemon, err := connect(address)
	if err != nil {
		return err
	}
	defer daemon.Close()
	firstPool := &carlad.AcquireLeaseRequest{Target: &carlad.AcquireLeaseRequest_Pool{}, Provisional: true}
	lease, err := carlad.NewLeaseServiceClient(daemon).AcquireLease(ctx, firstPool)
	if err != nil {
		return err
	}

	// In a cluster, every later call goes to the daemon that owns the server.
	if lease.DaemonAddress != "" {
		if daemon, err = connect(lease.DaemonAddress); err != nil {
			return err
		}
		defer daemon.Close()
	}
	// The lease lives as long as this call, so even a crash of this program cleans up.
	leases := carlad.NewLeaseServiceClient(daemon)
	hold, err := leases.HoldLease(ctx, &carlad.HoldLeaseRequest{Name: lease.Name})
	if err != nil {
		return err
	}
	if _, err := hold.Recv(); err != nil {
		return err
	}

	spawn := &carlad.SpawnActorRequest{Lease: lease.Name, Blueprint: "vehicle.nissan.patrol"}
	car, err := carlad.NewWorldServiceClient(daemon).SpawnActor(ctx, spawn)
	if err != nil {
		return err
	}
	if err := attach(ctx, daemon, lease.Name, car.Id, rigFile); err != nil {
		return err
	}
	if err := drive(ctx, daemon, lease.Name, car.Id); err != nil {
		return err
	}
	_, err = leases.ReleaseLease(ctx, &carlad.ReleaseLeaseRequest{Name: lease.Name})
	return err
}

// attach has the daemon read a rig file, and puts its sensors on the car.
func attach(ctx context.Context, daemon *grpc.ClientConn, lease string, car uint32, file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	parsed, err := carlad.NewRigServiceClient(daemon).ParseRig(ctx, &carlad.ParseRigRequest{
		Content:  content,
		FileName: file,
		Parent:   &carlad.ActorSelector{By: &carlad.ActorSelector_Id{Id: car}},
	})
	if err != nil {
		return err
	}
	for _, warning := range parsed.Warnings {
		log.Print(warning)
	}
	request := &carlad.AttachRigRequest{Lease: lease, Rig: parsed.Rig}
	_, err = carlad.NewSensorServiceClient(daemon).AttachRig(ctx, request)
	return err
}

// drive chooses each step's throttle by the speed in the step before.
func drive(ctx context.Context, daemon *grpc.ClientConn, lease string, car uint32) error {
	loop, err := carlad.NewLoopServiceClient(daemon).StepLoop(ctx)
	if err != nil {
		return err
	}
	// A failed Send says only that the call is over, and the next Recv says why.
	_ = loop.Send(&carlad.StepLoopRequest{Lease: lease})
	if _, err := loop.Recv(); err != nil {
		return err
	}
	speed := 0.0
	for i := 0; i < steps; i++ {
		throttle := math.Max(0, math.Min(1, wantedSpeed-speed))
		_ = loop.Send(&carlad.StepLoopRequest{Step: &carlad.StepRequest{
			Controls: map[uint32]*carlad.VehicleControl{car: {Throttle: float32(throttle)}},
			ActorIds: []uint32{car},
		}})
		reply, err := loop.Recv()
		if err != nil {
			return err
		}
		bundle := reply.GetBundle()
		if len(bundle.Actors) == 0 {
			return fmt.Errorf("someone destroyed the car, actor %d", car)
		}
		velocity := bundle.Actors[0].GetVelocity()
		speed = math.Hypot(velocity.GetX(), velocity.GetY())
		fmt.Printf("frame %d: %.2f m/s", bundle.Number, speed)
		for n := uint32(0); n < bundle.FrameCount; n++ {
			frame, err := receiveFrame(loop)
			if err != nil {
				return err
			}
			fmt.Printf(", %s %d bytes", frame.SensorId, len(frame.Data))
		}
		fmt.Println()
	}
	return loop.CloseSend()
}

// receiveFrame joins the pieces of a large frame, each of which is below gRPC's default limit.
func receiveFrame(loop carlad.LoopService_StepLoopClient) (*carlad.Frame, error) {
	reply, err := loop.Recv()
	if err != nil {
		return nil, err
	}
	frame := reply.GetFrame()
	for uint64(len(frame.Data)) < frame.DataSize {
		if reply, err = loop.Recv(); err != nil {
			return nil, err
		}
		frame.Data = append(frame.Data, reply.GetDataPiece()...)
	}
	return frame, nil
}
