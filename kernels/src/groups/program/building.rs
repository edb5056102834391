//! Building a program from source in one step: options, macros, and what it then reports.

use super::{has_type, section};
use crate::feature::COMPILER;
use crate::groups::counter::{self, steps};
use crate::groups::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        build.claims(&[COMPILER]) => |t| steps(t, &t.program(&counter::source())?),
        source_in_pieces,
        build_info,
        build_callback,
        failure_has_log,
        macro_option,
        rebuild_with_other_options,
        optimisation_options,
        version_macros,
        feature_macros.since(3, 0),
        kernel_names,
    ]
}

fn source_in_pieces(t: &Bench) -> Result {
    t.require_compiler()?;
    let text = counter::source().text;
    let (head, tail) = text.split_at(text.len() - 20);
    // The first piece has a length and no terminator, the second a terminator and no length.
    let pieces = [format!("{head}@ not part of it"), format!("{tail}\0")];
    let (pointers, lengths) =
        (pieces.each_ref().map(|piece| piece.as_ptr().cast()), [head.len(), 0]);
    let program = Program::own(create!(clCreateProgramWithSource(
        t.context.raw(),
        2,
        pointers.as_ptr(),
        lengths.as_ptr()
    ))?);
    t.build(&program, "")?;
    equal("CL_PROGRAM_SOURCE", text, program.info(CL_PROGRAM_SOURCE).text()?)?;
    steps(t, &program)
}

fn build_status(t: &Bench, program: &Program) -> Result<i32> {
    program.build_info(t.device, CL_PROGRAM_BUILD_STATUS).value()
}

fn build_info(t: &Bench) -> Result {
    let program = t.unbuilt(&counter::source())?;
    equal("status before the build", CL_BUILD_NONE, build_status(t, &program)?)?;
    t.build(&program, "-DUNUSED=1")?;
    equal("status after the build", CL_BUILD_SUCCESS, build_status(t, &program)?)?;
    equal(
        "CL_PROGRAM_BUILD_OPTIONS",
        "-DUNUSED=1",
        program.build_info(t.device, CL_PROGRAM_BUILD_OPTIONS).text()?.trim(),
    )?;
    has_type(t, &program, CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
}

fn build_callback(t: &Bench) -> Result {
    let (program, calls) = (t.unbuilt(&counter::source())?, Calls::new());
    call!(clBuildProgram(program.raw(), 0, null(), null(), Some(Calls::on_object), calls.tag(1)))?;
    // The build may go on in the background, for as long as the test may take.
    while build_status(t, &program)? == CL_BUILD_IN_PROGRESS {
        std::thread::sleep(Duration::from_millis(5));
    }
    equal("callbacks", vec![1], calls.await_labels(1)?)?;
    steps(t, &program)
}

fn failure_has_log(t: &Bench) -> Result {
    let program = t.unbuilt(&section("broken"))?;
    refused("an undeclared name", program.build(t.device, ""), CL_BUILD_PROGRAM_FAILURE)?;
    equal("status after the build", CL_BUILD_ERROR, build_status(t, &program)?)?;
    // What the log says is the driver's choice, but it must be a string.
    let log = program.build_info(t.device, CL_PROGRAM_BUILD_LOG).list::<u8>()?;
    ensure!(log.contains(&0), "the build log has no terminator");
    Ok(())
}

fn yields(t: &Bench, program: &Program, name: &str, expected: u32) -> Result {
    t.verify(&program.kernel(name)?, &Range::items(1), &[], &[expected])
}

fn macro_option(t: &Bench) -> Result {
    yields(t, &t.program(&section("value").option("-D VALUE=40+ONE -DONE"))?, "test", 41)
}

fn rebuild_with_other_options(t: &Bench) -> Result {
    let program = t.unbuilt(&section("value"))?;
    [1, 2].into_iter().try_for_each(|value| {
        t.build(&program, &format!("-DVALUE={value}"))?;
        yields(t, &program, "test", value)?;
        t.queue.finish()
    })
}

fn optimisation_options(t: &Bench) -> Result {
    let options = "-cl-opt-disable -cl-mad-enable -cl-no-signed-zeros -cl-finite-math-only \
                   -cl-denorms-are-zero -cl-single-precision-constant -cl-fast-relaxed-math -w";
    let source = section("value").define("VALUE", "__FAST_RELAXED_MATH__").option(options);
    yields(t, &t.program(&source)?, "test", 1)
}

fn version_macros(t: &Bench) -> Result {
    let source =
        section("value").define("VALUE", "__OPENCL_VERSION__ * 1000 + __OPENCL_C_VERSION__");
    let both: u32 =
        t.compute(&t.kernel(&source.option("-cl-std=CL1.2"))?, &Range::items(1), &[], 1)?[0];
    equal("__OPENCL_C_VERSION__", 120, both % 1000)?;
    let (defined, (major, minor)) = (both / 1000, t.version);
    let found = format!("__OPENCL_VERSION__ is {defined} on a device of OpenCL {major}.{minor}");
    if t.version <= (2, 0) {
        ensure!(defined == major * 100 + minor * 10, "{found}");
    } else if defined < 200 {
        return Err(Stop::Warn(format!(
            "{found}; the macro is deprecated, but should be 200 or more"
        )));
    }
    Ok(())
}

/// The compiler defines a feature's macro exactly if the device lists the feature.
fn feature_macros(t: &Bench) -> Result {
    let optional = [
        "__opencl_c_fp64",
        "__opencl_c_images",
        "__opencl_c_int64",
        "__opencl_c_subgroups",
        "__opencl_c_3d_image_writes",
        "__opencl_c_read_write_images",
    ];
    let names = [&optional[..], &feature::IMPLIED_BY_2_0].concat();
    let lines = names
        .iter()
        .enumerate()
        .map(|(n, name)| format!("out[{n}] = 0;\n#ifdef {name}\nout[{n}] = 1;\n#endif\n"));
    let mut source = section("feature_macros").modern();
    source.text = source.text.replace("MACROS", &lines.collect::<String>());
    let defined: Vec<u32> = t.compute(&t.kernel(&source)?, &Range::items(1), &[], names.len())?;
    names.iter().zip(defined).try_for_each(|(name, defined)| {
        equal(format!("whether {name} is defined"), u32::from(t.has(name)), defined)
    })
}

fn kernel_names(t: &Bench) -> Result {
    let program = t.program(&section("two_kernels"))?;
    reports!(program, CL_PROGRAM_NUM_KERNELS, 2usize)?;
    let text = program.info(CL_PROGRAM_KERNEL_NAMES).text()?;
    ensure!(
        ["first;second", "second;first"].contains(&&*text),
        "CL_PROGRAM_KERNEL_NAMES is {text:?}"
    );
    let mut handles = [null_mut(); 2];
    call!(clCreateKernelsInProgram(program.raw(), 2, handles.as_mut_ptr(), null_mut()))?;
    let names = handles.map(|handle| Kernel::own(handle).info(CL_KERNEL_FUNCTION_NAME).text());
    let mut names = names.into_iter().collect::<Result<Vec<_>>>()?;
    names.sort();
    equal("kernels made at once", "first second", &names.join(" "))?;
    yields(t, &program, "second", 2)
}
