/** Runs another main class, with "every interface" meaning loopback. Beam's servers have no option for that. */
void main(String[] arguments) throws Exception {
    var field = InetAddress.class.getDeclaredField("impl");
    field.setAccessible(true);
    var addresses = field.get(null);
    var any = addresses.getClass().getDeclaredField("anyLocalAddress");
    any.setAccessible(true);
    any.set(addresses, InetAddress.getLoopbackAddress());
    Object rest = Arrays.copyOfRange(arguments, 1, arguments.length);
    Class.forName(arguments[0]).getMethod("main", String[].class).invoke(null, rest);
}
