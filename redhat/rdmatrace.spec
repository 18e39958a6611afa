# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
Name:           rdmatrace
Version:        0.1.0
Release:        1%{?dist}
Summary:        Tracer for RDMA programs that says what went wrong
License:        GPL-2.0-only OR Linux-OpenIB
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  cmake >= 3.18
BuildRequires:  gcc
BuildRequires:  ninja-build
BuildRequires:  pandoc
BuildRequires:  pkgconfig(babeltrace2)
BuildRequires:  pkgconfig(glib-2.0) >= 2.68
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libtraceevent)
BuildRequires:  pkgconfig(libtracefs)
BuildRequires:  pkgconfig(lttng-ctl) >= 2.13
BuildRequires:  pkgconfig(lttng-ust) >= 2.13
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  rdma-core-devel
Requires:       librdmatrace%{?_isa} = %{version}-%{release}
Requires:       lttng-tools >= 2.13
Recommends:     babeltrace2

# For Debian's rpm, which lacks Fedora's macros, makes no debuginfo and compresses no page.
%if %{undefined cmake_build}
%define cmake %{set_build_flags}; cmake -B build -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_SO_NO_EXE=0
%define cmake_build cmake --build build %{?_smp_mflags}
%define cmake_install DESTDIR=%{buildroot} cmake --install build --strip
%define __os_install_post gzip -9nr %{buildroot}%{_mandir}
%define _build_id_links none
%endif

# The libraries have the symbol versions of those they wrap, but can stand in for none.
%global __provides_exclude_from ^%{_libdir}/.*$

%description
rdmatrace records the verbs, connection manager and MAD calls of an unmodified
program, with every work request and completion, and explains its failures.
This package contains the command that records traces, and turns them into
reports, statistics and timelines.

%package -n librdmatrace
Summary:        Preload library that gives RDMA programs trace points

%description -n librdmatrace
Loaded with LD_PRELOAD=librdmatrace.so, this library adds LTTng trace points to
a program's use of libibverbs, librdmacm and libibumad. It works under any
LTTng session, without the rdmatrace command.

%package kernel-patches
Summary:        Linux patches that trace the RDMA objects of user programs
BuildArch:      noarch

%description kernel-patches
These patches add kernel trace points for the memory registrations, queues,
completion interrupts and events of user programs. Apply them to a kernel's
source with git am. rdmatrace works without them.

%prep
%autosetup

%build
# The tests boot a Debian guest, whose kernel they download.
%cmake -GNinja -DCMAKE_INSTALL_LIBDIR=%{_lib} -DRDMATRACE_TESTS=OFF
%cmake_build

%install
%cmake_install
# The command that builds the patches as modules does so for Debian's kernels only.
cd %{buildroot}
rm .%{_bindir}/rdmatrace-build-modules .%{_mandir}/man8/rdmatrace-build-modules.8
find .%{_datadir}/rdmatrace -type f ! -name '*.patch' -delete

%check
%{buildroot}%{_bindir}/rdmatrace --version | grep -Fx 'rdmatrace %{version}'

%files
%doc Documentation/*.md
%{_bindir}/rdmatrace
%{_datadir}/bash-completion/
%{_mandir}/man1/rdmatrace*.1*

%files -n librdmatrace
%license COPYING.md COPYING.GPL2 COPYING.BSD_MIT
%{_libdir}/librdmatrace.so
%{_libdir}/rdmatrace/
%{_mandir}/man7/*rdmatrace*.7*

%files kernel-patches
%license COPYING.md COPYING.GPL2 COPYING.BSD_MIT
%doc Documentation/kernel.md
%{_datadir}/rdmatrace/

%changelog
* Sat Jan 02 2027 Rdmatrace maintainers <maintainers@users.noreply.rdmatrace.example> - 0.1.0-1
- First release.
