// Calls the daemon at the first argument, from a file that has the clashing macros defined.

#include <netdb.h>
#include <resolv.h>

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <iostream>
#include <string>

#include "carlad.h"

namespace v1 = carlad::v1;

static_assert(NO_DATA == 4 && REFUSED == ns_r_refused, "the system's macros are back");

int main(int, char** arguments) {
  grpc::ChannelArguments options;
  options.SetCompressionAlgorithm(GRPC_COMPRESS_GZIP);
  options.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  auto channel = grpc::CreateCustomChannel(arguments[1], grpc::InsecureChannelCredentials(), options);

  v1::ParseRigRequest file;
  // gRPC compresses only a message that gets shorter by it.
  file.set_content(std::string(1000, '\n') + "sensors = [{ blueprint = 'sensor.other.imu' }]");
  v1::ParseRigResponse parsed;
  grpc::ClientContext parse;
  grpc::Status status = v1::RigService::NewStub(channel)->ParseRig(&parse, file, &parsed);
  if (!status.ok()) {
    std::cerr << status.error_message() << "\n";
    return 1;
  }
  std::cout << parsed.rig().sensors(0).blueprint() << "\n";

  v1::StartServerRequest start;
  start.set_server_id("sim");
  start.mutable_spec()->mutable_standin();
  int exceeded = 0;
  for (int call = 0; call < 40; call++) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(20));
    v1::Server server;
    status = v1::ServerService::NewStub(channel)->StartServer(&context, start, &server);
    exceeded += status.error_code() == grpc::DEADLINE_EXCEEDED;
  }
  std::cout << exceeded << "\n";

  std::cout << v1::RosStatus::Condition_Name(v1::RosStatus_Condition_NO_DATA) << "\n";
  std::cout << v1::Diagnosis::Cause_Name(v1::Diagnosis_Cause_REFUSED) << "\n";
}
