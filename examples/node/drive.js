// Drives a car and reads its camera, with a client that is generated from the protos alone.
//
//   carlad serve --config examples/pool.toml &
//   npm --prefix examples/node ci && node examples/node/drive.js proto

import { once } from "node:events";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const files = ["lease", "sensor", "world"].map((name) => `carlad/v1/${name}.proto`);
const options = { includeDirs: [process.argv[2] ?? "proto"], longs: Number, oneofs: true };
const { v1 } = grpc.loadPackageDefinition(loader.loadSync(files, options)).carlad;

const connect = (Service, address) => new Service(address, grpc.credentials.createInsecure());
const call = (client, method, request) => promisify(client[method]).call(client, request);

const asked = process.env.CARLAD_ADDR || "127.0.0.1:50051";
const granted = await call(connect(v1.LeaseService, asked), "acquireLease", { pool: "" });
const lease = granted.name;
// In a cluster, every later call goes to the daemon that owns the server.
const [leases, sensors, world] = [v1.LeaseService, v1.SensorService, v1.WorldService].map(
  (Service) => connect(Service, granted.daemonAddress || asked),
);
// The lease lives as long as this call, so even a crash of this program cleans up.
const hold = leases.holdLease({ name: lease });
await once(hold, "data");

const car = await call(world, "spawnActor", { lease, blueprint: "vehicle.nissan.patrol" });
const camera = {
  blueprint: "sensor.camera.rgb",
  attributes: { image_size_x: "1920", image_size_y: "1080" },
  pose: { location: { x: 1.5, z: 2.4 } },
};
await call(sensors, "attachRig", { lease, rig: { sensors: [camera], parent: { id: car.id } } });

// A frame this large comes in pieces, each below gRPC's default limit.
let frame;
let pixels;
let received;
const controls = { [car.id]: { throttle: 1 } };
for await (const reply of sensors.step({ lease, count: 3, controls })) {
  if (reply.event === "frame") {
    frame = reply.frame;
    pixels = Buffer.alloc(frame.dataSize);
    received = frame.data.copy(pixels);
  } else if (reply.event === "dataPiece") {
    received += reply.dataPiece.copy(pixels, received);
  } else {
    continue;
  }
  if (received === pixels.length) {
    const { width, height } = frame.image;
    console.log(`frame ${frame.number}: ${width}x${height}, ${received} bytes of BGRA`);
  }
}

await call(leases, "releaseLease", { name: lease });
