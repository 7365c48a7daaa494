/* Labels a text of any length. The program takes its bytes as `text`, 1x{n}
 * i32, and gives `scores`, f32. Its metadata `labels` names them, between
 * commas. */
#include <snug/snug.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(int condition, const char *message) {
  if (!condition) {
    fprintf(stderr, "label: %s\n", message ? message : snug_last_error());
    exit(1);
  }
}
static void check(snug_status status) { require(status == SNUG_OK, NULL); }

static void printLabel(const snug_file *file, size_t position) {
  snug_file_info info = {sizeof info};
  check(snug_file_get_info(file, &info));
  const char *label = NULL;
  for (uint64_t i = 0; i < info.metadata_count; ++i) {
    snug_metadata item = {sizeof item};
    check(snug_file_get_metadata(file, i, &item));
    label = strcmp(item.key, "labels") == 0 ? item.value : label;
  }
  for (; label && position > 0; --position) {
    const char *comma = strchr(label, ',');
    label = comma ? comma + 1 : NULL;
  }
  require(label != NULL, "the metadata 'labels' must name every score");
  printf("%.*s\n", (int)strcspn(label, ","), label);
}

int main(int argc, char **argv) {
  require(argc >= 3, "usage: label MODEL.snug TEXT...");
  snug_file *file;
  uint32_t entry;
  snug_tensor input, result;
  snug_tensor_info in = {sizeof in}, out = {sizeof out};
  check(snug_file_open(argv[1], &file));
  check(snug_file_find_entry(file, NULL, &entry));
  check(snug_file_find_tensor(file, entry, "text", &input));
  check(snug_file_find_tensor(file, entry, "scores", &result));
  check(snug_file_get_tensor(file, input, &in));
  check(snug_file_get_tensor(file, result, &out));
  require(in.type == SNUG_I32 && out.type == SNUG_F32 && !out.sizes,
          "the model must take i32, and give f32 of a static shape");

  snug_device *device;
  snug_program *program;
  snug_instance *instance;
  check(snug_device_create(NULL, &device));
  check(snug_program_load(device, file, NULL, &program));
  check(snug_instance_create(program, NULL, &instance));

  /* size_bytes is that of the bound, so these serve every text. */
  int32_t *codes = malloc(in.size_bytes);
  float *scores = malloc(out.size_bytes);
  require(codes && scores, "out of memory");
  for (char **text = argv + 2; *text; ++text) {
    size_t length = strlen(*text), best = 0;
    uint64_t shape[] = {1, length};
    check(snug_instance_set_shape(instance, input, shape, 2));
    for (size_t i = 0; i < length; ++i)
      codes[i] = (unsigned char)(*text)[i];
    check(snug_instance_write(instance, input, codes, length * sizeof *codes));
    check(snug_instance_call(instance, entry, NULL));
    check(snug_instance_read(instance, result, scores, out.size_bytes));
    for (size_t i = 1; i < out.size_bytes / sizeof *scores; ++i)
      best = scores[i] > scores[best] ? i : best;
    printLabel(file, best);
  }

  snug_instance_destroy(instance);
  snug_program_destroy(program);
  snug_device_destroy(device);
  snug_file_destroy(file);
  free(codes), free(scores);
}
