/*===- snug.h - Run .snug files on a Vulkan device ----------------*- C -*-===*\
 * A file is loaded onto a device as a program, and an instance of the program
 * takes calls. docs/c-api.md is the manual.
 *
 * The caller owns each handle that it is given, and destroys it once. Handles
 * may be destroyed in any order, since each keeps alive what it needs. A
 * destroy function accepts NULL, and an out_ handle is NULL after a failure.
 *
 * A struct with struct_size grows only at its end: set that field to sizeof the
 * struct. None ends in padding, which is why some small fields are 64 bits. In
 * options, zero means the default, and NULL all the defaults.
 *
 * Of the handles that a forked child inherits, only files work. The others give
 * SNUG_UNSUPPORTED, and destroying them does nothing.
 *
 * Paths and all other text are UTF-8. The library never prints, exits or
 * throws.
\*===----------------------------------------------------------------------===*/

#ifndef SNUG_SNUG_H
#define SNUG_SNUG_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define SNUG_API __attribute__((visibility("default")))
#else
#define SNUG_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming,modernize-redundant-void-arg) */

typedef struct snug_file snug_file;       /* Any threads at once. */
typedef struct snug_device snug_device;   /* Any threads at once. */
typedef struct snug_program snug_program; /* Any threads at once. */
/* One thread at a time for an arena and all the instances in it; a second one
 * gets SNUG_BUSY. Creating and destroying an instance wait their turn. */
typedef struct snug_arena snug_arena;
typedef struct snug_instance snug_instance;

typedef enum {
  SNUG_OK = 0,
  SNUG_INVALID_ARGUMENT = 1,
  SNUG_OVER_BUDGET = 2,
  SNUG_DEVICE_LOST = 3,   /* For good: destroy all that was made from it. */
  SNUG_OUT_OF_MEMORY = 4, /* On the host or on the device. */
  SNUG_IO_ERROR = 5,
  SNUG_BAD_FILE = 6,      /* Damaged, newer, or not what was expected. */
  SNUG_UNSUPPORTED = 7,   /* No such device, or it lacks what is needed. */
  SNUG_DRIVER_ERROR = 8,  /* Any other failure of a Vulkan call. */
  SNUG_NOT_AVAILABLE = 9, /* A value or a shared constant is not there. */
  SNUG_BUSY = 10,
  SNUG_CANCELLED = 11
} snug_status;

/* This thread's latest failure in one line; valid until its next snug call. */
SNUG_API const char *snug_last_error(void);

/*===-- Files: what a program is and needs, without a device --------------===*/

/* Dense, row-major and little-endian. SNUG_I1 takes a byte that is 0 or 1. */
typedef enum {
  SNUG_I1 = 0,
  SNUG_I8 = 1,
  SNUG_I16 = 2,
  SNUG_I32 = 3,
  SNUG_I64 = 4,
  SNUG_F16 = 5,
  SNUG_BF16 = 6,
  SNUG_F32 = 7,
  SNUG_F64 = 8
} snug_type;

typedef enum {
  SNUG_INPUT = 0,
  SNUG_RESULT = 1,
  SNUG_EXPOSED = 2,
  SNUG_STATE = 3
} snug_role;

/* Names a tensor by position: {SNUG_RESULT, 0, 1} is the second result of the
 * first entry point. State belongs to no entry point, and ignores `entry`. */
typedef struct {
  uint32_t role; /* A snug_role. */
  uint32_t entry;
  uint32_t index;
} snug_tensor;

typedef struct {
  size_t struct_size;
  uint32_t entry_count;
  uint32_t state_count;
  uint32_t needs_int64;    /* Vulkan's shaderInt64. */
  uint32_t needs_float64;  /* Vulkan's shaderFloat64. */
  uint64_t constant_bytes; /* Neither streamed nor left to another program. */
  uint64_t state_bytes;    /* Of each instance. */
  uint64_t arena_bytes;
  uint64_t streamed_bytes; /* Of constants that calls read from the file. */
  uint64_t needs_float16;  /* Vulkan's shaderFloat16. */
  uint64_t metadata_count;
  uint64_t needs_integer_dot; /* Vulkan's shaderIntegerDotProduct. */
  /* The snug that made the file, or "" if it does not say, and the flags that
   * it was given, up to a NULL. They last as long as the file. */
  const char *compiler_version;
  const char *const *compiler_options;
  uint64_t spilled_bytes;   /* Of each instance, outside the device. */
  uint64_t needs_storage16; /* Vulkan's storageBuffer16BitAccess. */
  uint64_t needs_storage8;  /* Vulkan's storageBuffer8BitAccess. */
  uint64_t needs_addresses; /* A borrowed device cannot run it. */
} snug_file_info;

/* Pointers in these four last as long as the file. */
typedef struct {
  size_t struct_size;
  const char *name;
  uint32_t input_count;
  uint32_t result_count;
  uint64_t exposed_count;
  uint64_t timing_count; /* One for each dispatch and copy. */
  uint64_t size_count;   /* Of run-time sizes that have a name. */
} snug_entry_info;

/* A size that may differ from call to call. */
typedef struct {
  size_t struct_size;
  const char *name;
  int64_t lower; /* Its range, with both ends. */
  int64_t upper;
  uint64_t
      is_from_data; /* The call computes it; else inputs' shapes give it. */
} snug_size_info;

typedef struct {
  size_t struct_size;
  const char *name;      /* Empty for an input or a result that has none. */
  const uint64_t *shape; /* With run-time sizes, these two are the bounds. */
  uint64_t size_bytes;
  uint32_t rank;
  uint32_t type;        /* A snug_type. */
  uint64_t is_donated;  /* An input that each call uses up. */
  uint64_t is_unsigned; /* SNUG_I8 to SNUG_I64 are signed without it. */
  /* NULL if the shape is static. Otherwise, for each dimension: the name of its
   * size, a formula to show such as "(n + 1) / 2", or "" if it is static. */
  const char *const *sizes;
} snug_tensor_info;

typedef struct {
  size_t struct_size;
  const char *key;
  const char *value;
} snug_metadata;

/* Checks all but the constants, which loading checks. */
SNUG_API snug_status snug_file_open(const char *path, snug_file **out_file);
/* Opens a file that lies uncompressed inside another, such as an asset of an
 * Android package. `descriptor` is a file descriptor, or on Windows a HANDLE.
 * Its position is left alone, and the caller may close it afterwards. */
SNUG_API snug_status snug_file_open_descriptor(intptr_t descriptor,
                                               uint64_t offset_bytes,
                                               uint64_t size_bytes,
                                               snug_file **out_file);
/* Borrows `bytes`, at any alignment, until the file is destroyed. If it has
 * streamed_bytes, they must also outlive its programs and their instances. */
SNUG_API snug_status snug_file_open_memory(const void *bytes, size_t size_bytes,
                                           snug_file **out_file);
SNUG_API void snug_file_destroy(snug_file *file);

SNUG_API snug_status snug_file_get_info(const snug_file *file,
                                        snug_file_info *out_info);
SNUG_API snug_status snug_file_get_entry(const snug_file *file, uint32_t entry,
                                         snug_entry_info *out_info);
SNUG_API snug_status snug_file_get_tensor(const snug_file *file,
                                          snug_tensor tensor,
                                          snug_tensor_info *out_info);
/* `index` is below the entry's size_count. */
SNUG_API snug_status snug_file_get_size(const snug_file *file, uint32_t entry,
                                        uint64_t index,
                                        snug_size_info *out_info);
/* `index` is below the file's metadata_count. */
SNUG_API snug_status snug_file_get_metadata(const snug_file *file,
                                            uint64_t index,
                                            snug_metadata *out_item);
/* A NULL name finds the only entry point, or else "main". */
SNUG_API snug_status snug_file_find_entry(const snug_file *file,
                                          const char *name,
                                          uint32_t *out_entry);
/* Finds a value that `entry` exposes, or else a state, an input or a result. */
SNUG_API snug_status snug_file_find_tensor(const snug_file *file,
                                           uint32_t entry, const char *name,
                                           snug_tensor *out_tensor);

/*===-- Devices -----------------------------------------------------------===*/

/* The application's own Vulkan 1.1 objects, which must outlive all that is made
 * from the device. It must not use the queue during a snug call. */
typedef struct {
  size_t struct_size;
  void *instance;        /* VkInstance */
  void *physical_device; /* VkPhysicalDevice */
  void *device;          /* VkDevice */
  void *queue;           /* VkQueue, of a family that can compute */
  /* The VkPhysicalDeviceFeatures that `device` was created with. */
  const void *enabled_features;
  uint64_t queue_family;
  uint64_t enabled_float16;     /* Whether shaderFloat16 was enabled too. */
  uint64_t enabled_integer_dot; /* Likewise shaderIntegerDotProduct. */
  uint64_t enabled_storage16;   /* Likewise storageBuffer16BitAccess. */
  uint64_t enabled_storage8;    /* Likewise storageBuffer8BitAccess. */
  /* Whether it has VK_KHR_shader_float_controls enabled, or Vulkan 1.2. */
  uint64_t enabled_float_controls;
} snug_vulkan_objects;

typedef struct {
  size_t struct_size;
  /* An index in Vulkan's list of devices, or part of a name. By default a
   * discrete GPU, else an integrated one, else a CPU. */
  const char *selector;
  /* A file that keeps compiled kernels between runs. One that is damaged or
   * cannot be written is no error. By default there is none. */
  const char *pipeline_cache_path;
  /* The most work in one submission, roughly in multiply-adds; bytes moved and
   * costly functions count too. By default 2^34 to 2^38 on a discrete GPU, by
   * its memory, and 2^29 on any other device. */
  uint64_t max_submission_work;
  /* Turns on the Khronos layer with synchronization checks. Gets its warnings
   * and errors, on any thread, until all that was made from the device is gone.
   */
  void (*on_validation_message)(void *user_data, const char *message);
  void *user_data;
  /* A PFN_vkGetInstanceProcAddr. By default, that of the system's loader. */
  void (*get_instance_proc_addr)(void);
  /* Used instead of creating a device; excludes a selector and validation. */
  const snug_vulkan_objects *vulkan;
  /* Has the layer of on_validation_message also report each access of a kernel
   * outside its binding, and no warnings. Kernels are then far slower. */
  uint64_t check_bounds;
} snug_device_options;

typedef struct {
  size_t struct_size;
  const char *name;        /* Both last as long as the device. */
  const char *description; /* JSON for snug-compile --target. */
  /* What snug holds through vkAllocateMemory now, and the most so far. */
  uint64_t allocated_bytes;
  uint64_t peak_bytes;
} snug_device_info;

SNUG_API snug_status snug_device_create(const snug_device_options *options,
                                        snug_device **out_device);
SNUG_API void snug_device_destroy(snug_device *device);

SNUG_API snug_status snug_device_get_info(const snug_device *device,
                                          snug_device_info *out_info);
/* Fails if the device cannot run the file. Otherwise gives the most memory that
 * loading it and creating one instance would add to what the device holds. */
SNUG_API snug_status snug_device_check_file(snug_device *device,
                                            const snug_file *file,
                                            uint64_t *out_device_bytes);

/*===-- Programs: constants and kernels on a device -----------------------===*/

typedef struct {
  size_t struct_size;
  /* Refuse a file for which snug_device_check_file gives more; 0: no limit. */
  uint64_t budget_bytes;
  /* Use the rest of budget_bytes to hold constants that the file would stream.
   * That leaves room for one instance. With a budget_bytes of 0, use up to 7/8
   * of what the device reports as free. */
  uint64_t fill_budget;
} snug_load_options;

/* Constants that another program already holds on the device are shared. The
 * file may be destroyed afterwards, and its bytes freed or deleted. But a file
 * with streamed_bytes is read by every call: in memory it must stay, and on
 * disk it may be deleted or replaced, but not written to. */
SNUG_API snug_status snug_program_load(snug_device *device,
                                       const snug_file *file,
                                       const snug_load_options *options,
                                       snug_program **out_program);
SNUG_API void snug_program_destroy(snug_program *program);

/*===-- Instances: state, and calls in an arena ---------------------------===*/

/* An arena for instances to share. It grows to fit the largest, and growing
 * ends all the inputs, results and views in it. */
SNUG_API snug_status snug_arena_create(snug_device *device,
                                       snug_arena **out_arena);
SNUG_API void snug_arena_destroy(snug_arena *arena);

typedef struct {
  size_t struct_size;
  snug_arena *arena; /* By default the instance has its own. */
  /* Overwrite dead arena bytes after each dispatch, to test a memory plan. */
  uint64_t poison;
  /* Time each dispatch and upload. Dispatches then run one at a time. */
  uint64_t profile;
  /* Keep what the program spills in a temporary file in this folder, instead of
   * in the host's memory. The file has no name, and goes with the instance. */
  const char *spill_folder;
} snug_instance_options;

/* Where a tensor lies. With run-time sizes, it has the strides of its bound. */
typedef struct {
  size_t struct_size;
  uint64_t buffer; /* A VkBuffer for storage and transfers. */
  uint64_t offset_bytes;
  uint64_t size_bytes;
  void *mapped; /* Its first byte, coherent; NULL unless memory is unified. */
} snug_view;

/* A dispatch or an upload in the latest call of its entry point. The strings
 * last as long as the instance. */
typedef struct {
  size_t struct_size;
  const char *name;     /* Of the kernel, or of what is copied. */
  const char *location; /* In the source. */
  uint32_t step;        /* As in the compiler's report. */
  uint32_t is_upload;   /* Also for a copy to or from what is spilled. */
  uint64_t work;        /* Of one run: multiply-adds plus result elements. */
  uint64_t size_bytes;  /* Of one run: what it binds, or uploads. */
  uint64_t run_count;   /* Loops and branches make it any number. */
  uint64_t nanoseconds; /* Of all runs: on the device, or else on the host. */
} snug_timing;

SNUG_API snug_status snug_instance_create(const snug_program *program,
                                          const snug_instance_options *options,
                                          snug_instance **out_instance);
SNUG_API void snug_instance_destroy(snug_instance *instance);

/* Setting an input or starting a call ends all results and exposed values in
 * the arena, and the inputs of other entry points. An input otherwise stays
 * set, unless it is donated. Using what has ended gives SNUG_NOT_AVAILABLE. A
 * request that is refused for its arguments ends nothing. */

/* Chooses the run-time sizes of an input, which start at their bounds and last
 * until they are set again. If the shape changes, the input must be set anew.
 * Allocates nothing. */
SNUG_API snug_status snug_instance_set_shape(snug_instance *instance,
                                             snug_tensor tensor,
                                             const uint64_t *shape,
                                             size_t rank);
/* Gives the shape that a write or a read takes now. `rank` is the tensor's. If
 * a result or exposed value has run-time sizes, it must be available. */
SNUG_API snug_status snug_instance_get_shape(snug_instance *instance,
                                             snug_tensor tensor,
                                             uint64_t *out_shape, size_t rank);
/* Sets a whole input or state. */
SNUG_API snug_status snug_instance_write(snug_instance *instance,
                                         snug_tensor tensor, const void *bytes,
                                         size_t size_bytes);
/* Returns when the device has finished, and allocates nothing. If `until` is
 * not NULL, the call ends once the exposed value of that name is written.
 * Sizes that disagree or fail a check give SNUG_INVALID_ARGUMENT before
 * anything runs. So does a size from data, but as a failure on the device. */
SNUG_API snug_status snug_instance_call(snug_instance *instance, uint32_t entry,
                                        const char *until);
/* Makes the call that is running end with SNUG_CANCELLED, before its next
 * submission; without one it does nothing. Any thread or signal handler may use
 * it, and it does not wait. */
SNUG_API void snug_instance_cancel(snug_instance *instance);
/* Reads a whole result, exposed value or state. */
SNUG_API snug_status snug_instance_read(snug_instance *instance,
                                        snug_tensor tensor, void *out_bytes,
                                        size_t size_bytes);
/* Reaches a tensor without a copy. For an input this counts as setting it: fill
 * the view before the call. Nothing checks a view that outlasts its value. */
SNUG_API snug_status snug_instance_get_view(snug_instance *instance,
                                            snug_tensor tensor,
                                            snug_view *out_view);

/* Needs the option `profile`; `index` is below the entry's timing_count. */
SNUG_API snug_status snug_instance_get_timing(snug_instance *instance,
                                              uint32_t entry, uint64_t index,
                                              snug_timing *out_timing);

/* Gives the state `name`, or all state if it is NULL, its initial value. After
 * a call fails on the device, state must be reset, loaded or written. */
SNUG_API snug_status snug_instance_reset_state(snug_instance *instance,
                                               const char *name);
/* Writes all state as safetensors. The file appears whole or not at all. */
SNUG_API snug_status snug_instance_save_state(snug_instance *instance,
                                              const char *path);
/* Changes nothing unless the file has just the program's states. */
SNUG_API snug_status snug_instance_load_state(snug_instance *instance,
                                              const char *path);

/* NOLINTEND(readability-identifier-naming,modernize-redundant-void-arg) */

#ifdef __cplusplus
}
#endif

#endif /* SNUG_SNUG_H */
