# Linked statically, so that it runs from a build folder that was copied to a GPU node.
executable('api_test', 'backend.c', 'layer.c', 'main.c', 'training.c', dependencies: kernels)
