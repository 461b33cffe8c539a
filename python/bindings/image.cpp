#include "tidemill/image.h"

#include "arrays.h"

namespace tidemill::python {

void bind_image(nb::module_& module) {
  module.def(
      "from_pixels",
      [](nb::handle pixels, const Parameter& input) {
        return to_array(from_pixels(view_of(pixels, "input " + input.name).to_tensor(), input));
      },
      nb::sig(
          "def from_pixels(pixels: object, input: Parameter, /) -> numpy.ndarray[typing.Any, typing.Any]"));
  module.def(
      "to_pixels",
      [](nb::handle image, Colors colors) {
        return to_array(to_pixels(view_of(image, "the image").to_tensor(), colors));
      },
      nb::sig("def to_pixels(image: object, colors: Colors, /) -> numpy.ndarray[typing.Any, typing.Any]"));
}

}  // namespace tidemill::python
