//! The driver of the guides: Oclgrind with two calls of its own, in a Git repository.

use super::reader::Reader;

const SOURCE: &str = r#"#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>

typedef const size_t *sizes;
struct layout { size_t row, slice; };
static struct layout *last_layout;
static cl_icd_dispatch inner;

static struct layout find_layout(size_t row, size_t slice) {
    /* cache */
    return (struct layout){row, slice};
}

static size_t row_pitch(size_t row, size_t slice) { return find_layout(row, slice).row; }

static void plan_rectangle(size_t *row, size_t slice) { *row = row_pitch(*row, slice); }

#define RECTANGLE(name, call, Host) \
    static cl_int name(cl_command_queue queue, cl_mem buffer, cl_bool blocks, sizes from, sizes to, \
            sizes region, size_t row, size_t slice, size_t host_row, size_t host_slice, Host host, \
            cl_uint waits, const cl_event *after, cl_event *event) { \
        plan_rectangle(&row, slice); \
        return inner.call(queue, buffer, blocks, from, to, region, row, slice, host_row, host_slice, \
            host, waits, after, event); \
    }
RECTANGLE(enqueue_read_rect, clEnqueueReadBufferRect, void *)
RECTANGLE(enqueue_write_rect, clEnqueueWriteBufferRect, const void *)

__attribute__((constructor)) static void start(void) {
    void *(*find)(const char *) = dlsym(dlopen("liboclgrind-rt-icd.so", RTLD_NOW), "clGetExtensionFunctionAddress");
    cl_platform_id platform;
    ((clIcdGetPlatformIDsKHR_fn)find("clIcdGetPlatformIDsKHR"))(1, &platform, 0);
    cl_icd_dispatch *calls = *(cl_icd_dispatch **)platform;
    inner = *calls;
    calls->clEnqueueReadBufferRect = enqueue_read_rect;
    calls->clEnqueueWriteBufferRect = enqueue_write_rect;
}
"#;

const MAKEFILE: &str = "install:
\t@mkdir -p install/lib
\t@cc -g -shared -fPIC driver.c -o install/lib/libmydriver.so \\
		-Wl,--no-as-needed,-rpath,/usr/lib/oclgrind -L/usr/lib/oclgrind -loclgrind-rt-icd
.PHONY: install
";

/// The commit that makes it crash.
pub const FAULTY: &str = "Cache the layout of rectangles";

impl Reader {
    /// Leaves the reader in the checkout, on `main`, whose one commit has the tag `v1.0`.
    pub fn has_driver(&mut self) {
        self.lab.write("driver/driver.c", SOURCE);
        self.lab.write("driver/Makefile", MAKEFILE);
        self.prepares("cd driver; git init -qb main; git add .");
        // Fixed authors and dates give fixed commit ids.
        for who in ["AUTHOR", "COMMITTER"] {
            let date = format!("GIT_{who}_DATE=2026-01-01T00:00Z");
            self.prepares(&format!("export GIT_{who}_NAME=me GIT_{who}_EMAIL=me@test {date}"));
        }
        self.commits(&["Release 1.0"]);
        self.prepares("git tag v1.0");
    }

    pub fn commits(&mut self, subjects: &[&str]) {
        for subject in subjects {
            let cache = "if (last_layout->row == row) return *last_layout;";
            let fault = if *subject == FAULTY { cache } else { "&" };
            self.prepares(&format!(
                "sed -i 's|/. cache ./|{fault}|' driver.c; echo '#ident \"{subject}\"' >>driver.c
                git commit -qam '{subject}'"
            ));
        }
    }
}
