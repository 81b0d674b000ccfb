// The main function of the test programs that need a device, real or emulated.
#define CATCH_CONFIG_RUNNER
#include "../../examples/support/device_check.hpp"
#include "support/catch.hpp"

int main(int argc, char** argv) {
  joinery::examples::exit_unless_device_present();
  return Catch::Session().run(argc, argv);
}
