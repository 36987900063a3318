// Includes the generated C++ stubs of carlad.v1, before or after any system header.
//
// Some system headers define a macro with the name of one of the API's enum values, and a generated
// header does not compile after them. This one hides those macros for as long as it must. In your
// own code, write such a value in full: `RosStatus_Condition_NO_DATA`, not `RosStatus::NO_DATA`.

#pragma once

// <winerror.h>
#pragma push_macro("FAILED")
#undef FAILED
// <netdb.h> and <winsock2.h>
#pragma push_macro("NO_DATA")
#undef NO_DATA
// <arpa/nameser.h> and <resolv.h>
#pragma push_macro("REFUSED")
#undef REFUSED

#include "carlad/v1/capture.pb.h"
#include "carlad/v1/dataset.pb.h"
#include "carlad/v1/diagnosis.pb.h"
#include "carlad/v1/error.pb.h"
#include "carlad/v1/frame.pb.h"
#include "carlad/v1/geometry.pb.h"
#include "carlad/v1/history.pb.h"
#include "carlad/v1/launch.pb.h"
#include "carlad/v1/lease.pb.h"
#include "carlad/v1/loop.pb.h"
#include "carlad/v1/recording.pb.h"
#include "carlad/v1/replay.pb.h"
#include "carlad/v1/rig.pb.h"
#include "carlad/v1/roads.pb.h"
#include "carlad/v1/ros.pb.h"
#include "carlad/v1/sensor.pb.h"
#include "carlad/v1/server.pb.h"
#include "carlad/v1/verify.pb.h"
#include "carlad/v1/view.pb.h"
#include "carlad/v1/world.pb.h"

#pragma pop_macro("FAILED")
#pragma pop_macro("NO_DATA")
#pragma pop_macro("REFUSED")

// These come last, as gRPC's headers may be the first to define one of the macros.
#include "carlad/v1/history.grpc.pb.h"
#include "carlad/v1/lease.grpc.pb.h"
#include "carlad/v1/loop.grpc.pb.h"
#include "carlad/v1/recording.grpc.pb.h"
#include "carlad/v1/replay.grpc.pb.h"
#include "carlad/v1/rig.grpc.pb.h"
#include "carlad/v1/sensor.grpc.pb.h"
#include "carlad/v1/server.grpc.pb.h"
#include "carlad/v1/view.grpc.pb.h"
#include "carlad/v1/world.grpc.pb.h"
