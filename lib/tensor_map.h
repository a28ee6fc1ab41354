/* Tensor maps: the hidden parameters that tell the GPU's copy engine the shape of a tensor. */
#ifndef LIB_TENSOR_MAP_H
#define LIB_TENSOR_MAP_H

#include "lib/device/device.h"
#include "lib/host_code.h"

/* Makes the recipe's map for a launch. It is false if
 * the hardware cannot describe that tensor. */
bool tensor_map_make(struct device *device, const struct tensor_map_recipe *recipe,
                     const struct host_launch *launch, struct tensor_map *map);

#endif
