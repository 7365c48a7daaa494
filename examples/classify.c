/* Classifies a binary PPM image with a program that takes 1x3xHxW f32. */
#include <snug/snug.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int condition, const char *message) {
  if (!condition) {
    fprintf(stderr, "classify: %s\n", message ? message : snug_last_error());
    exit(1);
  }
}
static void check(snug_status status) { require(status == SNUG_OK, NULL); }

int main(int argc, char **argv) {
  require(argc == 3, "usage: classify MODEL.snug IMAGE.ppm");
  snug_file *file;
  snug_tensor input = {SNUG_INPUT, 0, 0}, result = {SNUG_RESULT, 0, 0};
  snug_tensor_info in = {sizeof in}, out = {sizeof out};
  check(snug_file_open(argv[1], &file));
  check(snug_file_get_tensor(file, input, &in));
  check(snug_file_get_tensor(file, result, &out));
  require(in.type == SNUG_F32 && in.rank == 4 && in.shape[0] == 1 &&
              in.shape[1] == 3 && out.type == SNUG_F32,
          "the model must take 1x3xHxW f32 and give f32");

  size_t width = 0, height = 0, best = 0;
  FILE *image = fopen(argv[2], "rb");
  /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion) */
  require(image && fscanf(image, "P6 %zu %zu 255", &width, &height) == 2 &&
              getc(image) == '\n' && height == in.shape[2] &&
              width == in.shape[3],
          "the image must be an 8-bit binary PPM of the model's size");
  float *pixels = malloc(in.size_bytes), *scores = malloc(out.size_bytes);
  require(pixels && scores, "out of memory");
  const float mean[] = {124, 116, 104}, spread[] = {58, 57, 57}; /* ImageNet */
  for (size_t i = 0, area = width * height; i < 3 * area; ++i)
    pixels[i % 3 * area + i / 3] = (getc(image) - mean[i % 3]) / spread[i % 3];
  require(!feof(image), "the image is truncated");

  snug_device *device;
  snug_program *program;
  snug_instance *instance;
  check(snug_device_create(NULL, &device));
  check(snug_program_load(device, file, NULL, &program));
  check(snug_instance_create(program, NULL, &instance));
  check(snug_instance_write(instance, input, pixels, in.size_bytes));
  check(snug_instance_call(instance, 0, NULL));
  check(snug_instance_read(instance, result, scores, out.size_bytes));
  for (size_t i = 1; i < out.size_bytes / sizeof *scores; ++i)
    best = scores[i] > scores[best] ? i : best;
  printf("class %zu\n", best);

  snug_instance_destroy(instance);
  snug_program_destroy(program);
  snug_device_destroy(device);
  snug_file_destroy(file);
  free(pixels), free(scores), fclose(image);
}
