//! A Rust host for softmax.py. It needs no crate: it declares the little of kiln.h that it uses.
//!
//!     rustc --edition 2021 host.rs $(pkg-config --libs-only-L kiln) && ./host ../softmax.py

use std::error::Error;
use std::ffi::{c_char, c_void, CStr, CString};
use std::mem::{size_of, size_of_val};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
type Status = u32;

const KILN_ARG_INT: u8 = 3;
const KILN_ARG_BUFFER: u8 = 11;
const KILN_F32: u8 = 15;

#[repr(C)]
#[derive(Default)]
struct Arg {
    kind: u8,
    dtype: u8,
    rank: u8,
    flags: u8,
    device: i32,
    value: i64,
    count: i64,
    layout: [usize; 3], // shape, strides and block_shape
}

impl Arg {
    fn int(value: i64) -> Arg {
        Arg { kind: KILN_ARG_INT, value, ..Arg::default() }
    }

    fn floats(memory: Handle, count: usize) -> Arg {
        let (value, count) = (memory as i64, count as i64);
        Arg { kind: KILN_ARG_BUFFER, dtype: KILN_F32, value, count, ..Arg::default() }
    }
}

/// The start of kiln_kernel_options. A struct that gives its own size may stop early.
#[repr(C)]
struct KernelOptions {
    size: u32,
    config_count: u32,
    configs: *const c_void,
    key: *const c_char,
    grid: *const c_char,
}

#[link(name = "kiln")]
extern "C" {
    fn kiln_last_error() -> *const c_char;
    fn kiln_runtime_create(options: *const c_void, runtime: &mut Handle) -> Status;
    fn kiln_runtime_destroy(runtime: Handle);
    fn kiln_allocate(runtime: Handle, bytes: u64, memory: &mut Handle) -> Status;
    fn kiln_free(runtime: Handle, memory: Handle) -> Status;
    fn kiln_copy(runtime: Handle, stream: Handle, to: Handle, from: Handle, bytes: u64) -> Status;
    fn kiln_module_load(runtime: Handle, path: *const c_char, module: &mut Handle) -> Status;
    fn kiln_kernel_register(
        module: Handle,
        name: *const c_char,
        options: &KernelOptions,
        kernel: &mut Handle,
    ) -> Status;
    fn kiln_launch(kernel: Handle, stream: Handle, args: *const Arg, count: u32) -> Status;
}

fn check(status: Status) -> Result<(), String> {
    match status {
        0 => Ok(()),
        _ => Err(unsafe { CStr::from_ptr(kiln_last_error()) }.to_string_lossy().into_owned()),
    }
}

/// A runtime, which owns its modules and kernels, and the memory that was allocated on it.
struct Runtime {
    handle: Handle,
    allocations: Vec<Handle>,
}

impl Runtime {
    fn new() -> Result<Runtime, String> {
        let mut handle = null_mut();
        check(unsafe { kiln_runtime_create(null(), &mut handle) })?;
        Ok(Runtime { handle, allocations: Vec::new() })
    }

    fn kernel(&self, path: &str, name: &str, grid: &str) -> Result<Handle, Box<dyn Error>> {
        let (path, name, grid) = (CString::new(path)?, CString::new(name)?, CString::new(grid)?);
        let options = KernelOptions {
            size: size_of::<KernelOptions>() as u32,
            config_count: 0,
            configs: null(),
            key: null(),
            grid: grid.as_ptr(),
        };
        let (mut module, mut kernel) = (null_mut(), null_mut());
        check(unsafe { kiln_module_load(self.handle, path.as_ptr(), &mut module) })?;
        check(unsafe { kiln_kernel_register(module, name.as_ptr(), &options, &mut kernel) })?;
        Ok(kernel)
    }

    fn upload(&mut self, values: &[f32]) -> Result<Arg, String> {
        let (mut memory, bytes) = (null_mut(), size_of_val(values) as u64);
        check(unsafe { kiln_allocate(self.handle, bytes, &mut memory) })?;
        self.allocations.push(memory);
        check(unsafe { kiln_copy(self.handle, null_mut(), memory, values.as_ptr() as _, bytes) })?;
        Ok(Arg::floats(memory, values.len()))
    }

    fn download(&self, buffer: &Arg) -> Result<Vec<f32>, String> {
        let mut values = vec![0.0; buffer.count as usize];
        let (to, bytes) = (values.as_mut_ptr().cast(), size_of_val(&values[..]) as u64);
        check(unsafe { kiln_copy(self.handle, null_mut(), to, buffer.value as Handle, bytes) })?;
        Ok(values)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        for &memory in &self.allocations {
            unsafe { kiln_free(self.handle, memory) };
        }
        unsafe { kiln_runtime_destroy(self.handle) };
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: host softmax.py")?;
    let mut runtime = Runtime::new()?;
    let kernel = runtime.kernel(&path, "softmax", "cdiv(rows, ROWS)")?;

    let out = runtime.upload(&[0.0; 4])?;
    let x = runtime.upload(&[0.0, 3.0_f32.ln(), 5.0, 5.0])?;
    let (rows, columns, width, rows_per_program) = (2, 2, 16, 1);
    let mut args = vec![out, x];
    args.extend([rows, columns, width, rows_per_program].map(Arg::int));
    check(unsafe { kiln_launch(kernel, null_mut(), args.as_ptr(), args.len() as u32) })?;

    for probability in runtime.download(&args[0])? {
        println!("{probability:.4}");
    }
    Ok(())
}
